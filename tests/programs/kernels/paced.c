// Each run takes 200 microseconds by the clock, so its throughput is known.

#include <time.h>

#include "../../../compiler_opt/suites/kernels/optbench_kernel.h"

static int answer;

static long long Now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

void optbench_prepare(void) {
  optbench_output(&answer, sizeof answer);
  optbench_elements(1000);
  optbench_bytes(4000);
  optbench_flops(30000, 64);
}

void optbench_run(void) {
  const long long end = Now() + 200000;
  while (Now() < end) continue;
  answer = 42;  // Even if the time was up before the first look at the clock.
}
