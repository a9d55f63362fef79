#include "runtime/brake.h"

#include <pthread.h>
#include <ucontext.h>

#include <csignal>

#include "base/waiting.h"

namespace optbench::runtime {
namespace {

constexpr int kSignal = SIGURG;  // Programs that do not know it ignore it.
constexpr int kHeldPerRun = 4;
constexpr timespec kPeriod = {.tv_sec = 0, .tv_nsec = 500'000};

thread_local int64_t released;  // The thread's CPU time when it last went on.
// A timer on CPU time fires only at the kernel's ticks, which can keep missing a thread on a busy
// machine. This one is punctual, but would interrupt a sleep again and again.
thread_local int wall_timer;

// Before glibc 2.34, libc has no functions for timers.
int NewTimer(clockid_t clock) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSignal;
  event._sigev_un._tid = gettid();
  int timer = -1;
  syscall(SYS_timer_create, clock, &event, &timer);
  return timer;
}

void SetTimer(int timer, timespec interval) {
  const itimerspec times{interval, kPeriod};
  syscall(SYS_timer_settime, timer, 0, &times, nullptr);
}

// Whether the signal has just cut a call short, in which case it must not come again at once.
bool Interrupted(const ucontext_t& context) {
#ifdef __x86_64__
  return context.uc_mcontext.gregs[REG_RAX] == -EINTR;
#else
  return static_cast<int64_t>(context.uc_mcontext.regs[0]) == -EINTR;
#endif
}

// Sleeping would not move the CPU's clocks. Work in the kernel does, and adds little to a count.
void Hold(int, siginfo_t*, void* context) {
  static char noise[16 << 10];
  const int program_errno = errno;
  const int64_t now = Now(CLOCK_THREAD_CPUTIME_ID), until = now + kHeldPerRun * (now - released);
  while ((released = Now(CLOCK_THREAD_CPUTIME_ID)) < until) {
    syscall(SYS_getrandom, noise, sizeof noise, 0);
  }
  if (!Interrupted(*static_cast<ucontext_t*>(context))) SetTimer(wall_timer, {});
  errno = program_errno;
}

void StartTimers() {
  sigset_t ours;
  sigemptyset(&ours);
  sigaddset(&ours, kSignal);
  pthread_sigmask(SIG_UNBLOCK, &ours, nullptr);
  released = Now(CLOCK_THREAD_CPUTIME_ID);
  wall_timer = NewTimer(CLOCK_MONOTONIC);
  SetTimer(wall_timer, {});
  SetTimer(NewTimer(CLOCK_THREAD_CPUTIME_ID), kPeriod);
}

}  // namespace

void BrakeThread() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    struct sigaction action{};
    action.sa_sigaction = Hold;
    action.sa_flags = SA_RESTART | SA_SIGINFO;
    sigaction(kSignal, &action, nullptr);
    pthread_atfork(nullptr, nullptr, StartTimers);
  });
  StartTimers();
}

}  // namespace optbench::runtime
