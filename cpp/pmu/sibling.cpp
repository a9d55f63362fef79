#include "pmu/sibling.h"

#include <mutex>
#include <thread>

#include "base/waiting.h"
#include "pmu/events.h"

namespace optbench {

namespace {

// Neighbours share the last cache and the way to memory.
int64_t ReadMemory() {
  static const std::vector<char> memory(16 << 20, 1);
  const int64_t start = Now(CLOCK_THREAD_CPUTIME_ID);
  for (size_t at = 0; at < memory.size(); at += 64) asm volatile("" : : "r"(memory[at]));
  return Now(CLOCK_THREAD_CPUTIME_ID) - start;
}

}  // namespace

MachineProbe ProbeMachine(const std::vector<int>& cpus) {
  static std::mutex mutex;
  static CalmWatch watch;
  const std::scoped_lock lock(mutex);
  MachineProbe found{};
  std::thread([&] {  // So that the caller keeps its own affinity.
    RestrictToCpus(0, cpus);
    ReadMemory();
    const int64_t memory = ReadMemory();
    const CoreProbe first = CoreProbe::Take(), second = CoreProbe::Take();
    const bool was_busy = watch.IsBusy(first);
    // An interrupt can only lengthen one of them.
    found = {watch.IsBusy(second) && was_busy,
             {std::min(first.wide, second.wide), std::min(first.narrow, second.narrow), memory}};
  })
      .join();
  return found;
}

}  // namespace optbench
