// Whether this process has other threads, or children.
#pragma once

#include <sys/stat.h>
#include <sys/wait.h>

#include <cerrno>
#include <utility>

namespace optbench {

inline bool HasChild() {
  const int program_errno = errno;
  siginfo_t child{};
  const bool found = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
  errno = program_errno;
  return found;
}

inline bool HasMoreThreadsThan(int count) {
  struct stat tasks{};  // A folder has two links, and one for each thread.
  return stat("/proc/self/task", &tasks) != 0 || std::cmp_greater(tasks.st_nlink, count + 2);
}

}  // namespace optbench
