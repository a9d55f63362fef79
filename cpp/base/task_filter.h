// Has the kernel stop a program, and ask a listener, whenever it starts a thread or a process.
// Where a sandbox has no listener to give, the kernel asks the program's tracer.
//
// A signal makes a call that waits for the listener fail, which a shell does not expect of fork().
// So that passes: it runs the runtime's handlers. libc's other calls block signals.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <iterator>

namespace optbench {

// No process has this id, but the listener is asked about a getsid() of it too. qemu passes that
// call on as it is.
constexpr int kAskListener = -0x4f42;

// As the folder of an openat(), it keeps the runtime's own calls out of base/file_trace.h.
constexpr int kUntraced = -0x4f42;

// What the tracer is told of a stop. A stop of base/file_trace.h has neither.
enum TaskStop : int { kStartsTask = 1, kLacksRuntime };

inline int InstallFilter(sock_fprog filter, unsigned long flags) {
  const auto install = [&] {
    const long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
    // gVisor knows none of the flags.
    if (result < 0 && !flags) return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    return static_cast<int>(result);
  };
  if (const int result = install(); result >= 0) return result;
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);  // Only root can do without.
  return install();
}

// Gives the listener's descriptor, or 0 for the tracer; -1 if the kernel refuses.
inline int FilterTasks(bool listens) {
#ifdef SYS_fork
  constexpr int kFork = SYS_fork;
#else
  constexpr int kFork = SYS_clone;
#endif
  constexpr int kFlagsOfFork = CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD;
  const auto ask = [&](uint32_t otherwise) -> sock_filter {
    return BPF_STMT(BPF_RET, listens ? SECCOMP_RET_USER_NOTIF : otherwise);
  };
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, kFlagsOfFork, 9, 0),
      // Such a child borrows its parent's counters while the parent stands still.
      BPF_JUMP(BPF_JMP | BPF_JSET, CLONE_VFORK, 8, 6),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone3, 6, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, kFork, 4, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getsid, 0, 5),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, static_cast<uint32_t>(kAskListener), 0, 3),
      ask(SECCOMP_RET_TRACE | kLacksRuntime),
      ask(SECCOMP_RET_TRACE | kStartsTask),
      ask(SECCOMP_RET_ERRNO | ENOSYS),  // libc then falls back on clone().
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  return InstallFilter({std::size(steps), steps}, listens ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0);
}

}  // namespace optbench
