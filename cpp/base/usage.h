#pragma once

#include <sys/resource.h>

namespace optbench {

// The CPU time of the children that have been waited for.
inline long ChildrenMicroseconds() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  const long seconds = used.ru_utime.tv_sec + used.ru_stime.tv_sec;
  return seconds * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec;
}

// The most memory that one of them has held.
inline long ChildrenPeakKibibytes() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  return used.ru_maxrss;
}

}  // namespace optbench
