// Whether another hardware thread is working on this CPU's core. A VM is not told, so this times
// no-ops, which share the core's width, against a chain of additions, which does not.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <vector>

namespace optbench {

// All times are in nanoseconds.
struct CoreProbe {
  [[gnu::noinline]] static CoreProbe Take() {  // Copies could differ in speed.
    const int64_t start = Run<kNothing>(), middle = Run<kWide>(), end = Run<kNarrow>();
    return {middle - start, end - middle, end};
  }

  int64_t wide, narrow, end;

 private:
  enum Work { kNothing, kWide, kNarrow };

  // Gives the time at its end.
  template <Work kWork>
  static int64_t Run() {
    unsigned long sum = 0, step = 1;
    asm volatile("" : "+r"(step));
    for (int round = 0; kWork != kNothing && round < 2000; ++round) {
      if constexpr (kWork == kWide) {
        asm volatile(".rept 96\n nop\n .endr");
      } else {
#pragma GCC unroll 16
        for (int i = 0; i < 16; ++i) asm volatile("" : "+r"(sum += step));
      }
    }
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
  }
};

// The state of some CPUs just now.
struct MachineProbe {
  bool busy_sibling;
  std::array<int64_t, 3> reference;  // The times of fixed work: wide, narrow, and through memory.
};
MachineProbe ProbeMachine(const std::vector<int>& cpus);

// Waits for the core to be as free as it has ever been. On a shared host the sibling works in
// spells of about 10 to 100 ms, and changes not only each variant's time but also their ratio.
class CalmWatch {
 public:
  // Gives the last probe. Unless `patient`, that is also the first.
  template <typename Probe>
  CoreProbe Wait(bool patient, Probe take) {
    CoreProbe probe = take();
    IsCalm(probe);
    if (!patient || probe.end < resting_until_) return probe;
    const int64_t earned = std::min(kEarning * std::min(probe.end - last_, kRest), kFirstWait);
    const int64_t deadline = probe.end + std::min(credit_ + earned, kLongestWait);
    for (int calm = 0; calm < kProbes && probe.end < deadline;) {
      calm = IsCalm(probe = take()) ? calm + 1 : 0;
    }
    last_ = probe.end;
    credit_ = deadline - probe.end;
    if (credit_ <= 0) resting_until_ = probe.end + kRest;
    return probe;
  }

  // What a free core gives depends on the CPU, so this goes by the fastest probe so far.
  bool IsBusy(const CoreProbe& probe) {
    IsCalm(probe);
    return 100 * probe.wide * best_.narrow > 120 * best_.wide * probe.narrow;
  }

 private:
  static constexpr int kProbes = 8;  // In a row. Fewer often fall into a pause within a spell.
  // Time in which it does not wait earns this many times as much for waiting. Once that is used up,
  // the core is taken to be always shared, for a while.
  static constexpr int64_t kEarning = 4, kSecond = 1'000'000'000;
  static constexpr int64_t kFirstWait = kSecond, kLongestWait = 6 * kSecond, kRest = 4 * kSecond;

  // Within 3% of the fastest probe's ratio, which depends on the CPU but not on its clock rate.
  bool IsCalm(const CoreProbe& probe) {
    if (!best_.end || probe.wide + probe.narrow < best_.wide + best_.narrow) best_ = probe;
    const double wanted = static_cast<double>(probe.narrow * best_.wide);
    return std::abs(static_cast<double>(probe.wide * best_.narrow) - wanted) <= 0.03 * wanted;
  }

  CoreProbe best_{};
  int64_t last_ = 0, credit_ = 0, resting_until_ = 0;
};

}  // namespace optbench
