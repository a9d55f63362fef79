#include "runtime/callgrind.h"

#include "runtime/channel.h"

namespace optbench::runtime::callgrind {
namespace {

enum Request : uint64_t { kDump = 0x43540000, kZero, kToggleCollect, kDumpAt, kStart, kStop };

int region_count = 0;
// Switching instrumentation makes every thread collect again.
std::atomic<int> switches = 1;
thread_local int stopped_at = 0;  // The value of `switches`, while this thread does not collect.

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

void Instrument(bool on) {
  Send(on ? kStart : kStop);
  ++switches;
}

}  // namespace

void Join() {
  if (!control->callgrind) return;
  control->runtime_loaded = true;
  if (control->counting) Send(kStart);
  pthread_atfork(nullptr, nullptr, [] {
    if (!control->whole_process && !control->counting) Instrument(false);
    Send(kZero);  // Or the child would report its parent's counts again.
    region_count = 0;
  });
}

void AddRegion() {
  if (region_count++ == 0) Instrument(true);
}

void RemoveRegion() {
  if (--region_count > 0) return;
  Instrument(false);
  Send(kZero);
}

void StartCounting() {
  Send(kZero);
  control->counting = true;
}

void StopCounting() {
  control->counting = false;
  Send(kDump);
}

void Collect(bool on) {
  const int now = switches;
  if ((std::exchange(stopped_at, on ? 0 : now) != now) != on) Send(kToggleCollect);
}

}  // namespace optbench::runtime::callgrind
