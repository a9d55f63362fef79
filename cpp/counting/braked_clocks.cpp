// Also holds a braked thread when it reads a clock. The brake's timer misses one that blocks its
// signal, and on a busy machine one that reads its CPU time, which then loses the CPU between the
// kernel's ticks. Linked with the runtime, this is optbench-braked.so.
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>

#include <cstdint>
#include <ctime>

#include "runtime/brake.h"

namespace optbench::runtime {
namespace {

constexpr int64_t kLeastGap = 200'000;  // Nanoseconds. Holding costs system calls.

template <auto Function, typename... Arguments>
auto CallNext(const char* name, Arguments... arguments) {
  static const auto kNext = reinterpret_cast<decltype(Function)>(dlsym(RTLD_NEXT, name));
  return kNext(arguments...);
}

int64_t WallTime() {
  timespec time{};
  CallNext<clock_gettime>("clock_gettime", CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

template <auto Function, typename... Arguments>
auto AfterHolding(const char* name, Arguments... arguments) {
  thread_local int64_t due = 0;
  if (WallTime() > due) {
    Hold();
    due = WallTime() + kLeastGap;
  }
  return CallNext<Function>(name, arguments...);
}

}  // namespace
}  // namespace optbench::runtime

using optbench::runtime::AfterHolding;

#pragma GCC visibility push(default)

extern "C" clock_t clock() noexcept { return AfterHolding<clock>(__func__); }

extern "C" int clock_gettime(clockid_t which, timespec* time) noexcept {
  return AfterHolding<clock_gettime>(__func__, which, time);
}

extern "C" int gettimeofday(timeval* time, void* zone) noexcept {
  return AfterHolding<gettimeofday>(__func__, time, zone);
}

extern "C" int getrusage(int who, rusage* used) noexcept {
  return AfterHolding<getrusage>(__func__, who, used);
}

extern "C" clock_t times(tms* used) noexcept { return AfterHolding<times>(__func__, used); }
