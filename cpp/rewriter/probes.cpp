#include "rewriter/probes.h"

#include "base/task_filter.h"

namespace optbench {
namespace {

static_assert(kAskListener == -0x4f42);

constexpr char kBeforeInit[] = R"(
.weak __optbench_module_loaded
.section .text.__optbench_init,"axG",@progbits,__optbench_init,comdat
.p2align 2
.weak __optbench_init
.hidden __optbench_init
__optbench_init:)";

constexpr char kX86Init[] = R"(
  endbr64
  movq __optbench_module_loaded@GOTPCREL(%rip), %rax
  testq %rax, %rax
  jz 1f
  jmpq *%rax
1:
  movl $124, %eax
  movl $-0x4f42, %edi
  syscall
  retq)";

constexpr char kAArch64Init[] = R"(
  hint #34
  adrp x16, :got:__optbench_module_loaded
  ldr x16, [x16, :got_lo12:__optbench_module_loaded]
  cbz x16, 1f
  br x16
1:
  mov x8, #156
  mov x0, #-0x4f42
  svc #0
  ret)";

constexpr char kAfterInit[] = R"(
.section .init_array.00000,"awG",@init_array,__optbench_init,comdat
.p2align 3
.quad __optbench_init
)";

// Keeps the unwind table true after the stack pointer has moved down.
std::string Moved(const Line& line, int bytes) {
  return line.frame_follows_sp ? ".cfi_adjust_cfa_offset " + std::to_string(bytes) + "\n" : "";
}

// Linux leaves %gs to the program, so a probe needs no lock, no register and no relocation at
// load time.
std::string X86Probe(const std::string& counter, bool flags_live, const Line& line) {
  const std::string address = "%gs:" + counter + "(%rip)";
  std::string text = "incq " + address + "\n";
  if (flags_live) {
    // Steps over the red zone to borrow a register. None of this touches the flags.
    text = "leaq -128(%rsp), %rsp\n" + Moved(line, 128) + "pushq %rax\n" + Moved(line, 8) +
           "movq " + address + ", %rax\nleaq 1(%rax), %rax\nmovq %rax, " + address +
           "\npopq %rax\n" + Moved(line, -8) + "leaq 128(%rsp), %rsp\n" + Moved(line, -128);
  }
  return line.intel_syntax ? ".att_syntax\n" + text + ".intel_syntax noprefix\n" : text;
}

// The distance is in the second word of the thread control block, which the ABI reserves and
// glibc does not use. It steps over the red zone of -aarch64-redzone.
std::string AArch64Probe(const std::string& counter, const Line& line) {
  const std::string address = "[x16, :lo12:" + counter + "]\n";
  return "stp x16, x17, [sp, #-144]!\n" + Moved(line, 144) +
         "mrs x16, tpidr_el0\nldr x16, [x16, #8]\nadrp x17, " + counter +
         "\nadd x16, x16, x17\nldr x17, " + address + "add x17, x17, #1\nstr x17, " + address +
         "ldp x16, x17, [sp], #144\n" + Moved(line, -144);
}

}  // namespace

std::string Probe(Dialect dialect, const std::string& counter, bool flags_live, const Line& line) {
  return dialect == Dialect::kX86 ? X86Probe(counter, flags_live, line)
                                  : AArch64Probe(counter, line);
}

std::string ModuleSupport(Dialect dialect) {
  const bool x86 = dialect == Dialect::kX86;
  return std::string(x86 ? ".att_syntax" : "") + kBeforeInit + (x86 ? kX86Init : kAArch64Init) +
         kAfterInit;
}

}  // namespace optbench
