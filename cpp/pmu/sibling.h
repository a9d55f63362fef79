// Whether another hardware thread is working on this CPU's core. A VM is not told, so this times
// independent additions, which share the core's width, against a chain of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <vector>

namespace optbench {

// All times are in nanoseconds.
struct CoreProbe {
  [[gnu::noinline]] static CoreProbe Take() {  // Copies could differ in speed.
    const int64_t start = Add<0>(), middle = Add<4>(), end = Add<1>();
    return {middle - start, end - middle, end};
  }

  // Four chains take little longer than one on a core of their own, and twice as long on half one.
  bool busy() const { return 100 * wide > 155 * narrow; }

  int64_t wide, narrow, end;

 private:
  // Gives the time at its end.
  template <int kChains>
  static int64_t Add() {
    unsigned long sums[4] = {}, step = 1;
    asm volatile("" : "+r"(step));
    if constexpr (kChains > 0) {
      for (int round = 0; round < 2000; ++round) {
#pragma GCC unroll 64
        for (int i = 0; i < 16 * kChains; ++i) asm volatile("" : "+r"(sums[i % kChains] += step));
      }
    }
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
  }
};

bool SiblingIsBusy(const std::vector<int>& cpus);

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
