// How long a task has waited for something other than a CPU, such as a timer or a disk.
//
// That and its CPU time are what it would take with the machine to itself. All is in nanoseconds.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <ctime>

#include "base/fd.h"
#include "base/relatives.h"
#include "base/task_filter.h"

namespace optbench {

inline int64_t Now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// The time that a task has been ready to run without a CPU. 0 if the kernel does not say.
inline int64_t RunDelay(const char* schedstat) {
  const Fd file(static_cast<int>(syscall(SYS_openat, kUntraced, schedstat, O_RDONLY | O_CLOEXEC)));
  char text[96] = {}, *rest = nullptr;
  if (read(file.get(), text, sizeof text - 1) <= 0) return 0;
  std::strtoll(text, &rest, 10);
  return std::strtoll(rest, nullptr, 10);
}

struct Moment {
  // Of the calling thread. `earlier` spares it a file, unless it has left its CPU since then.
  static Moment Take(Moment earlier) {
    const int callers_errno = errno;
    for (Moment now = earlier;;) {
      now.cpu = Now(CLOCK_THREAD_CPUTIME_ID);
      now.wall = Now(CLOCK_MONOTONIC);
      rusage used{};
      getrusage(RUSAGE_THREAD, &used);
      if (used.ru_nvcsw == now.sleeps && used.ru_nivcsw == now.preemptions) {
        errno = callers_errno;
        return now;
      }
      now = {used.ru_nvcsw, used.ru_nivcsw, RunDelay("/proc/thread-self/schedstat")};
      getrusage(RUSAGE_CHILDREN, &used);
      now.childrens_faults = used.ru_minflt;
      now.has_child = HasChild();
    }
  }

  // Without a sleep, the rest is time that a hypervisor took.
  int64_t WaitedSince(const Moment& start) const {
    if (sleeps <= start.sleeps) return 0;
    // A child's wait for a CPU cannot be taken out, so no part of the time is.
    if (has_child || childrens_faults > start.childrens_faults) return wall - start.wall;
    return std::max<int64_t>(wall - start.wall - (cpu - start.cpu) - (delay - start.delay), 0);
  }

  long sleeps = -1, preemptions = -1;
  int64_t delay = 0, cpu = 0, wall = 0;
  long childrens_faults = 0;  // Every child that has ended adds some.
  bool has_child = false;
};

}  // namespace optbench
