#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

// Four million instructions, none of them in libc, where `exact` would not see them.
inline void Work() {
  long rounds = 2'000'000;
#ifdef __aarch64__
  __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(rounds) : : "cc");
#else
  __asm__ volatile("1: sub $1, %0\n jne 1b" : "+r"(rounds) : : "cc");
#endif
}

// Four million loads and as many stores. On x86-64 each pair is one instruction.
inline void Update() {
  long slot = 0;
  for (int i = 0; i < 4'000'000; ++i) {
#ifdef __aarch64__
    __asm__ volatile("ldr x9, %0\n add x9, x9, #1\n str x9, %0" : "+m"(slot) : : "x9");
#else
    __asm__ volatile("addq $1, %0" : "+m"(slot) : : "cc");
#endif
  }
}

inline void WorkInThread() { std::thread(Work).join(); }

inline void WorkInChild() {
  if (fork() == 0) {
    Work();
    _exit(0);
  }
  wait(nullptr);
}
