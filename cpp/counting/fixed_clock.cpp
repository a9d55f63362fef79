// Preloaded into a run whose only purpose is to show a command's answer. Its clocks give the same
// readings in every run, so a time that the command prints is the same in every variant.
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <unistd.h>

#include <ctime>

namespace {

// It lies in the past, so that no file seems old and no wait for a deadline is long.
constexpr time_t kFirstDay = 1'000'000'000;

// Threads take their turns by chance, so each has a clock of its own.
thread_local time_t readings = 0, seconds = 0;

// The steps are of many sizes, so that a loop which waits for a long enough one ends.
time_t Next() { return seconds += 1 + readings++ % 16; }

}  // namespace

#pragma GCC visibility push(default)

extern "C" int clock_gettime(clockid_t kind, timespec* now) noexcept {
  const bool is_date = kind == CLOCK_REALTIME || kind == CLOCK_REALTIME_COARSE || kind == CLOCK_TAI;
  *now = {is_date * kFirstDay + Next(), 0};
  return 0;
}

extern "C" int timespec_get(timespec* now, int base) noexcept {
  *now = {kFirstDay + Next(), 0};
  return base;
}

extern "C" int gettimeofday(timeval* now, void* zone) noexcept {
  *now = {kFirstDay + Next(), 0};
  if (zone) *static_cast<struct timezone*>(zone) = {};
  return 0;
}

extern "C" time_t time(time_t* now) noexcept {
  return now ? *now = kFirstDay + Next() : kFirstDay + Next();
}

extern "C" clock_t clock() noexcept { return Next() * CLOCKS_PER_SEC; }

extern "C" clock_t times(tms* used) noexcept {
  const clock_t ticks = Next() * sysconf(_SC_CLK_TCK);
  if (used) *used = {ticks, 0, ticks, 0};
  return ticks;
}

// The memory and the faults that it reports are no more a part of the answer than the time is.
extern "C" int getrusage(int, rusage* used) noexcept {
  *used = {};
  used->ru_utime.tv_sec = Next();
  return 0;
}
