#pragma once

// Exactly `rounds` loads, stores and branches, and three instructions for each.
static inline __attribute__((always_inline)) void Work(long rounds) {
  long cell = 0;
  __asm__ volatile("1: addq $1, %1\n decq %0\n jnz 1b" : "+r"(rounds), "+m"(cell) : : "cc");
}
