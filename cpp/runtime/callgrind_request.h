// Callgrind's client requests: rotations that add up to nothing, which Valgrind looks for. They are
// part of its ABI, so building optbench needs none of its headers.
#pragma once

#include <cstdint>

namespace optbench::runtime::callgrind {

enum Request : uint64_t { kDump = 0x43540000, kZero, kToggleCollect, kDumpAt, kStart, kStop };

inline void SendRequest(Request request, const char* text = nullptr) {
  volatile uint64_t words[6] = {request, reinterpret_cast<uint64_t>(text)};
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

// The label of a dump after which nothing counts, up to and including the one labelled kOutside.
constexpr char kLastInside[] = "paused", kOutside[] = "outside";

}  // namespace optbench::runtime::callgrind
