#include "runtime/brake.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace optbench::runtime {
namespace {

constexpr int kSignal = SIGURG;  // Programs that do not know it ignore it.
constexpr int kHeldPerRun = 4;
constexpr timespec kPeriod = {.tv_sec = 0, .tv_nsec = 1'000'000};

thread_local std::atomic<bool> may_hold = false;
thread_local int64_t released;  // The thread's CPU time when it last went on.

// Not through libc, since counting/braked_clocks.cpp stands in front of that.
int64_t CpuTime() {
  timespec time{};
  syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// Sleeping would not move the CPU's clocks. These slow instructions do, and add little to a count.
void Idle() {
#ifdef __x86_64__
  for (int i = 0; i < 16; ++i) asm volatile(".rept 16; pause; .endr");
#else
  for (int i = 0; i < 16; ++i) asm volatile(".rept 16; isb; .endr");
#endif
}

// The timer goes by the thread's CPU time, so it interrupts no call that waits.
void StartTimer() {
  released = CpuTime();
  may_hold = true;
  sigset_t ours;
  sigemptyset(&ours);
  sigaddset(&ours, kSignal);
  pthread_sigmask(SIG_UNBLOCK, &ours, nullptr);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSignal;
  event._sigev_un._tid = gettid();
  const itimerspec period{kPeriod, kPeriod};
  // Before glibc 2.34, libc has no functions for these calls.
  if (int timer = 0; syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0) {
    syscall(SYS_timer_settime, timer, 0, &period, nullptr);
  }
}

}  // namespace

void Hold() {
  if (!may_hold.exchange(false)) return;
  const int program_errno = errno;
  const int64_t now = CpuTime(), until = now + kHeldPerRun * (now - released);
  while ((released = CpuTime()) < until) Idle();
  errno = program_errno;
  may_hold = true;
}

void BrakeThread() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    struct sigaction action{};
    action.sa_handler = [](int) { Hold(); };
    action.sa_flags = SA_RESTART;
    sigaction(kSignal, &action, nullptr);
    pthread_atfork(nullptr, nullptr, StartTimer);
  });
  StartTimer();
}

}  // namespace optbench::runtime
