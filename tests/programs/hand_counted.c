// main() in assembly, with what each line costs. N = 1000.
//                                     instructions  loads  stores  branches
__asm__(
    ".text\n"
    ".globl main\n"
    ".type main,@function\n"
    "main:\n"
    "  pushq %rbx\n"              //    1                    1
    "  movl $1000, %ebx\n"        //    1
    "  movq $0, -8(%rsp)\n"       //    1                    1
    "1:\n"                        //
    "  addq $3, -8(%rsp)\n"       //    N             N      N
    "  leaq -8(%rsp), %rax\n"     //    N
    "  prefetcht0 (%rax)\n"       //    N
    "  nopl 0(%rax)\n"            //    N
    "  testb $1, %bl\n"           //    N
    "  jz 2f\n"                   //    N                            N
    "  lock incq (%rax)\n"        //    N/2           N/2    N/2
    "2:\n"                        //
    "  decl %ebx\n"               //    N
    "  jnz 1b\n"                  //    N                            N
    "  movq -8(%rsp), %rbx\n"     //    1             1
    "  .byte 0x48, 0x89, 0xdf\n"  //    1  (movq %rbx, %rdi)
    "  call check\n"              //    1                    1       1
    "  popq %rbx\n"               //    1             1
    "  ret\n"                     //    1             1              1
    "check:\n"                    //
    "  xorl %eax, %eax\n"         //    1
    "  cmpq $3500, %rdi\n"        //    1
    "  setne %al\n"               //    1
    "  ret\n");                   //    1             1              1
