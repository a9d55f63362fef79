// Regions that add up over their entries: one name of optbench.h, or one Catch2 or doctest test.
#include "runtime/marks.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/hooks.h"
#include "runtime/region.h"
#include "runtime/timing.h"

namespace optbench::runtime {
namespace {

using namespace protocol;

std::atomic<int> open_regions = 0;  // In all threads.

thread_local Marks::Sums* entered = nullptr;
thread_local int depth = 0;
thread_local int entered_at = 0;  // The depth of the entry that is being measured, or 0.
thread_local clockid_t cpu_clock = -1;
thread_local int64_t real_start = 0, cpu_start = 0;

void Enter(Marks::Sums& sums) {
  entered = &sums;
  ++open_regions;
  if (sums.entries++ == 0) StartTogether();
  if (sums.open++ > 0 && control->event_count) {
    Fail("several threads are in it at once, which the perf engine cannot count. Use another");
  }
  EnterRegion();
  if (!control->timed) return;
  // The main thread may have others work for it.
  if (cpu_clock < 0)
    cpu_clock = gettid() == getpid() ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID;
  WatchForWaits();
  cpu_start = Now(cpu_clock);
  real_start = Now(CLOCK_MONOTONIC);
}

void Leave() {
  if (control->timed) {
    entered->real_time += Now(CLOCK_MONOTONIC) - real_start;
    entered->cpu_time += Now(cpu_clock) - cpu_start;
    entered->waited += Waited();
  }
  LeaveRegion();
  --entered->open;
  --open_regions;
}

Marks::Sums& Named(const char* name) {
  if (!*name || std::strlen(name) >= sizeof control->marks.name) {
    Fail("the name in optbench_begin() needs 1 to 255 bytes");
  }
  Marks::Sums& sums = control->marks.Of(name);
  if (!sums.seen && !sums.seen.exchange(true) && ++control->marks.names > Marks::kMostNames) {
    Fail("optbench_begin() got more than the limit of 1,000 names");
  }
  return sums;
}

void TellOnce(const char* name) {
  if (Named(name).entries++ > 0) return;
  Message message{.kind = Kind::kRegionNamed};
  std::copy_n(name, std::strlen(name), message.path);
  Tell(message);
}

void Begin(const char* name) {
  ++depth;
  if (control->marks.times_all) {
    // To time it too would add to the time of the region around it.
    if (open_regions || !HasRegions()) return Named(name).nested.store(true);
  } else if (!*control->marks.name) {
    return TellOnce(name);
  } else if (entered_at || std::strcmp(name, control->marks.name) != 0) {
    return;
  }
  if (!HasRegions()) Fail("a child process enters it, which cannot be measured");
  entered_at = depth;
  Enter(Named(name));
}

void End() {
  if (depth == 0) Fail("optbench_end() came without an optbench_begin() in its thread");
  if (depth-- != entered_at) return;
  entered_at = 0;
  if (HasRegions()) Leave();
}

// It runs once for each path through the test's sections. Later versions have fewer parameters.
void RunCatchTest(void* context, void* output, void* errors) {
  Enter(control->marks.Of(""));
  CallOriginal(kCatchTest, context, output, errors);
  Leave();
}

struct CatchTotals {
  int error;
  size_t assertions[3], tests[3];
};

// Runs only the test whose place the host gave as the mark, and prints its name for the host to
// check. A Catch::TestCase starts with its name.
CatchTotals ChooseCatchTest(void* context, const char* test) {
  static int64_t place = 0;
  if (place++ != std::strtoll(control->marks.name, nullptr, 10)) return {};
  const char* name = test;
  dprintf(STDERR_FILENO, "\n%s\t@ran\n", ReadString(name));
  const auto run = reinterpret_cast<decltype(&ChooseCatchTest)>(control->originals[kCatchChoice]);
  return run(context, test);
}

void DoctestStart(void* reporter, void* test) {
  CallOriginal(kDoctestStart, reporter, test);
  Enter(control->marks.Of(""));
}

void DoctestEnd(void* reporter, void* outcome) {
  Leave();
  CallOriginal(kDoctestEnd, reporter, outcome);
}

}  // namespace

void Mark(const char* name, int begins) {
  const int program_errno = errno;
  if (control->count_blocks && entered_at) ++control->marks.calls;
  begins ? Begin(name ? name : "") : End();
  errno = program_errno;
}

void AddUnitTestHandlers() {
  SetHandler(kCatchTest, RunCatchTest);
  SetHandler(kCatchChoice, ChooseCatchTest);
  SetHandler(kDoctestStart, DoctestStart);
  SetHandler(kDoctestEnd, DoctestEnd);
}

}  // namespace optbench::runtime
