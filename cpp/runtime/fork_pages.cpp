#include "runtime/fork_pages.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "base/fd.h"
#include "runtime/channel.h"

namespace optbench::runtime {
namespace {

// The bits of /proc/PID/pagemap.
constexpr uint64_t kPresent = 1ULL << 63, kOfAFile = 1ULL << 61;
// More is a reserve, as a sanitizer makes, and would take too long to search.
constexpr uintptr_t kLargestMapping = 1ULL << 36;
constexpr long kMostKibibytes = 512 << 10;

bool ShowsFaults() {
  const auto shows = [](const perf_event_attr& event) {
    return event.type == PERF_TYPE_SOFTWARE || !event.exclude_kernel;
  };
  return control->timed ||
         std::any_of(control->events, control->events + control->event_count, shows);
}

// Pages that the parent never had stay absent, as they would be in a process of the test's own.
void TakeOver(const Fd& parents_pages, uintptr_t start, uintptr_t end, bool writable) {
  const uintptr_t page = getpagesize();
  for (uint64_t entries[512]; start < end;) {
    const size_t size = std::min<size_t>(sizeof entries, (end - start) / page * sizeof *entries);
    const auto offset = static_cast<off_t>(start / page * sizeof *entries);
    if (pread(parents_pages.get(), entries, size, offset) != static_cast<ssize_t>(size)) return;
    for (const uint64_t entry : std::span(entries, size / sizeof *entries)) {
      if (entry & kPresent) {
        auto* byte = reinterpret_cast<volatile char*>(start);
        const char value = *byte;
        if (writable && !(entry & kOfAFile)) *byte = value;
      }
      start += page;
    }
  }
}

}  // namespace

bool CanAffordFork() {
  rusage used{};
  return !ShowsFaults() || (getrusage(RUSAGE_SELF, &used) == 0 && used.ru_maxrss <= kMostKibibytes);
}

void TakeOverPages() {
  if (!ShowsFaults()) return;
  char text[8192];
  std::snprintf(text, sizeof text, "/proc/%d/pagemap", getppid());
  const Fd parents_pages(open(text, O_RDONLY)), maps(open("/proc/self/maps", O_RDONLY));
  // Each read gives whole lines.
  for (ssize_t size = 0; (size = read(maps.get(), text, sizeof text - 1)) > 0;) {
    text[size] = '\0';
    for (char *line = text, *next = nullptr; (next = std::strchr(line, '\n')); line = next + 1) {
      const uintptr_t start = std::strtoull(line, &line, 16);
      const uintptr_t end = std::strtoull(line + 1, &line, 16);
      if (line[1] == 'r' && line[4] == 'p' && end - start <= kLargestMapping) {
        TakeOver(parents_pages, start, end, line[2] == 'w');
      }
    }
  }
}

}  // namespace optbench::runtime
