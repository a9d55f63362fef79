#include "runtime/callgrind.h"

#include <fcntl.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>

#include "base/task_filter.h"
#include "runtime/callgrind_request.h"
#include "runtime/channel.h"

namespace optbench::runtime::callgrind {
namespace {

// What Callgrind has collected since its last dump.
enum class Collected { kBeforeRegion, kInRegion, kInPause };

Collected collected = Collected::kBeforeRegion;
int region_count = 0;
// Switching instrumentation makes every thread collect again.
std::atomic<int> switches = 1;
thread_local int stopped_at = 0;  // The value of `switches`, while this thread does not collect.

void Send(Request request, const char* text = nullptr) {
  if (control->callgrind) SendRequest(request, text);
}

void Instrument(bool on) {
  Send(on ? kStart : kStop);
  ++switches;
}

// Whether a thread without a region is alive. A folder has two links, and one for each thread.
bool HasHelpers() {
  if (!control->callgrind || __libc_single_threaded) return false;
  const Fd tasks(openat(kUntraced, "/proc/self/task", O_PATH | O_CLOEXEC));
  struct stat status{};
  return !tasks || syscall(SYS_fstat, tasks.get(), &status) != 0 ||
         std::cmp_not_equal(status.st_nlink, region_count + 2);
}

void SetPauseApart() {
  if (collected != Collected::kInRegion) return;
  Send(kDumpAt, kLastInside);
  collected = Collected::kInPause;
}

}  // namespace

void Join() {
  if (!control->callgrind) return;
  pthread_atfork(nullptr, nullptr, [] {
    if (!control->counting) Instrument(false);
    Send(kZero);  // Or the child would report its parent's counts again.
    region_count = 0;
    collected = Collected::kBeforeRegion;
  });
}

void AddRegion() {
  if (region_count++ == 0) Instrument(true);
}

void RemoveRegion() {
  if (--region_count > 0) return;
  if (collected == Collected::kInRegion) Send(kDump);
  if (collected == Collected::kInPause) Send(kDumpAt, kOutside);
  collected = Collected::kBeforeRegion;
  Instrument(false);
  Send(kZero);
}

void StartCounting() {
  if (collected == Collected::kBeforeRegion) Send(kZero);
  if (collected == Collected::kInPause) Send(kDumpAt, kOutside);
  collected = Collected::kInRegion;
}

void StopCounting() {
  if (HasHelpers()) SetPauseApart();
}

void ExpectHelper() {
  if (!control->counting) SetPauseApart();
}

void Collect(bool on) {
  const int now = switches;
  if ((std::exchange(stopped_at, on ? 0 : now) != now) != on) Send(kToggleCollect);
}

}  // namespace optbench::runtime::callgrind
