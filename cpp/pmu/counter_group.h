// Also compiled into the runtime, so it neither allocates nor throws.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <span>

#include "base/fd.h"

namespace optbench {

constexpr size_t kMaxGroupSize = 8;

struct Reading {
  std::array<uint64_t, kMaxGroupSize> values;
  uint64_t idle_time;  // Enabled, but not on the PMU.
  bool readable;

  // Scaling a counter that ran part of the time invents counts, so such a reading is refused.
  bool whole() const { return readable && idle_time == 0; }
  Reading Since(const Reading& earlier) const;
};

// Events that count together, in a task and in the threads and children it starts from now on.
class CounterGroup {
 public:
  // Returns 0 or an errno. Pid 0 is the calling thread and starts disabled; another process
  // starts counting when it execs.
  int Open(std::span<const perf_event_attr> events, pid_t pid);

  void Enable() const;
  void Disable() const;
  Reading Read() const;
  // False once the program has closed a descriptor, whose number may now be that of its own file.
  bool intact() const;

 private:
  std::array<Fd, kMaxGroupSize> fds_;
  std::array<uint64_t, kMaxGroupSize> ids_{};
};

}  // namespace optbench
