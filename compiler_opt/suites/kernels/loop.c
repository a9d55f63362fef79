// Linked into every kernel of the wasm suite: the loop that `inner_call_time` times.

#include "optbench_kernel.h"

__attribute__((weak)) const char* optbench_check(void) { return NULL; }

void optbench_loop(int count) {
  while (count-- > 0) {
    optbench_run();
    // Link-time optimization could otherwise see that one run is enough.
    __asm__ volatile("" ::: "memory");
  }
}
