// Traps after every instruction of a function whose probes must move the stack pointer, and
// unwinds from each. Exits 0 if all of them lead back to main.
#include <signal.h>
#include <unwind.h>

static volatile int steps = 0, found = 0;

int main(void);

static _Unwind_Reason_Code Visit(struct _Unwind_Context* frame, void* unused) {
  (void)unused;
  if (_Unwind_GetRegionStart(frame) == (_Unwind_Ptr)main) ++found;
  return _URC_NO_REASON;
}

static void OnStep(int signal) {
  (void)signal;
  ++steps;
  _Unwind_Backtrace(Visit, 0);  // NOLINT(bugprone-signal-handler): profilers do just this.
}

// Sets or clears the trap flag.
void ToggleStepping(void);
__asm__(
    ".type ToggleStepping,@function\n"
    "ToggleStepping:\n"
    "  .cfi_startproc\n"
    "  pushfq\n"
    "  .cfi_adjust_cfa_offset 8\n"
    "  xorl $0x100, (%rsp)\n"
    "  popfq\n"
    "  .cfi_adjust_cfa_offset -8\n"
    "  ret\n"
    "  .cfi_endproc\n");

__attribute__((noinline)) static void KeepsFlagsLive(void) {
  __asm__ volatile("cmpl %%eax, %%eax\n jl 1f\n jg 1f\n jne 1f\n nop\n 1:" : : : "cc");
}

int main(void) {
  signal(SIGTRAP, OnStep);
  ToggleStepping();
  KeepsFlagsLive();
  ToggleStepping();
  return steps < 20 || found != steps;
}
