#include "pmu/sibling.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "pmu/events.h"

namespace optbench {
namespace {

template <int kChains>
double Seconds() {
  const auto start = std::chrono::steady_clock::now();
  unsigned long sums[kChains] = {}, step = 1;
  asm volatile("" : "+r"(step));
  for (int round = 0; round < 2000; ++round) {
#pragma GCC unroll 64
    for (int i = 0; i < 16 * kChains; ++i) asm volatile("" : "+r"(sums[i % kChains] += step));
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

// Four chains take little longer than one on a core of their own, and twice as long on half a core.
bool SiblingIsBusy(const std::vector<int>& cpus) {
  bool busy = false;
  std::thread([&] {  // So that the caller keeps its own affinity.
    RestrictToCpus(0, cpus);
    busy = std::min(Seconds<4>(), Seconds<4>()) > 1.55 * std::min(Seconds<1>(), Seconds<1>());
  })
      .join();
  return busy;
}

}  // namespace optbench
