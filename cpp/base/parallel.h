#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <vector>

namespace optbench {

// Calls `work` with each number below `count`, on all cores. Throws what one of the calls threw.
inline void InParallel(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(
      std::min<size_t>(count, std::max(std::thread::hardware_concurrency(), 1U)));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t i = 0; (i = next++) < count;) work(i);
    });
  }
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace optbench
