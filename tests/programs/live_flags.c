// Blocks in which no probe can simply increment, in a leaf function that uses the red zone.
int main(void) {
  long result = 0;
  __asm__ volatile(
      "  movq $42, -8(%%rsp)\n"
      "  movq $7, -128(%%rsp)\n"
      "  movl $5, %%eax\n"
      "  xorl %%ecx, %%ecx\n"
      "  cmpl $5, %%eax\n"
      "  jl 9f\n"
      "  jg 9f\n"
      "  shll %%cl, %%edx\n"  // By zero, which keeps the flags.
      "  jne 9f\n"
      "  leaq 1f(%%rip), %%rdx\n"
      "  jmp *%%rdx\n"
      "1:\n"
      "  jne 9f\n"
      "  addq -8(%%rsp), %%rax\n"
      "  addq -128(%%rsp), %%rax\n"
      "  jmp 8f\n"
      "9:\n"
      "  xorl %%eax, %%eax\n"
      "8:\n"
      : "=a"(result)
      :
      : "rcx", "rdx", "cc", "memory");
  return result != 54;
}
