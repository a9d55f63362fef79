#include "runtime/callgrind.h"

#include "runtime/channel.h"

namespace optbench::runtime::callgrind {
namespace {

enum Request : uint64_t { kDump = 0x43540000, kZero, kToggleCollect, kDumpAt, kStart, kStop };

thread_local bool collecting = true;

// A client request: rotations that add up to nothing, which Valgrind looks for. This is part of
// its ABI, so building optbench needs none of its headers.
void Send(Request request) {
  if (!control->callgrind) return;
  volatile uint64_t words[6] = {request};
#ifdef __x86_64__
  uint64_t result = 0;
  asm volatile(
      "rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n"
      "xchgq %%rbx, %%rbx"
      : "+d"(result)
      : "a"(words)
      : "cc", "memory");
#elif defined(__aarch64__)
  asm volatile(
      "mov x3, #0; mov x4, %0\n"
      "ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61\n"
      "orr x10, x10, x10"
      :
      : "r"(words)
      : "x3", "x4", "cc", "memory");
#endif
}

}  // namespace

void Join() {
  if (!control->callgrind) return;
  control->runtime_loaded = true;
  if (control->instrumenting) Send(kStart);
  // A child would report its parent's counts again.
  pthread_atfork(nullptr, nullptr, [] { Send(kZero); });
}

void Instrument(bool on) {
  control->instrumenting = on;
  Send(on ? kStart : kStop);
}

void Collect(bool on) {
  if (std::exchange(collecting, on) != on) Send(kToggleCollect);
}

void Dump() { Send(kDump); }

}  // namespace optbench::runtime::callgrind
