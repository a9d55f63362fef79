// Each round forces `kept` onto the stack and back, by clobbering every register.
#ifndef ROUNDS
#define ROUNDS 1000
#endif

int main(int argc, char** argv) {
  (void)argv;
  long kept = argc;
#pragma clang loop unroll(disable)
  for (volatile int round = 0; round < ROUNDS; ++round) {
    __asm__ volatile("" : "+r"(kept));
    __asm__ volatile(""
                     :
                     :
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10", "r11",
                       "r12", "r13", "r14", "r15");
  }
  return kept != 1;
}
