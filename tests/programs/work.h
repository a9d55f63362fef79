#pragma once

// Exactly `rounds` loads, stores and branches, and three instructions for each.
static inline __attribute__((always_inline)) void Work(long rounds) {
  long cell = 0;
#ifdef __aarch64__
  __asm__ volatile(".arch_extension lse\n 1: stadd %0, %1\n subs %0, %0, #1\n b.ne 1b"
                   : "+r"(rounds), "+Q"(cell)
                   :
                   : "cc");
#else
  __asm__ volatile("1: addq $1, %1\n decq %0\n jnz 1b" : "+r"(rounds), "+m"(cell) : : "cc");
#endif
}
