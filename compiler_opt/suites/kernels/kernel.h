// The interface of a built-in kernel. It depends on no harness, and needs no exceptions.

#pragma once

#include <stdint.h>

// The wasm suite builds each kernel alone. The block after the macro declares its buffers and work.
#ifdef OPTBENCH_KERNEL
#include "optbench_kernel.h"
#define OPTBENCH_EXPORT_KERNEL                                 \
  static void Declare();                                       \
  extern "C" void optbench_prepare() { Prepare(), Declare(); } \
  extern "C" void optbench_run() { Run(); }                    \
  extern "C" const char* optbench_check() { return Check(); }  \
  static void Declare()
#endif

namespace kernels {

struct Kernel {
  const char* name;
  // Fills in the input.
  void (*prepare)();
  // Computes the output from the input alone, so every run does the same work. It calls no
  // library, since that code would not come from the compiler under test.
  void (*run)();
  // After one run or more: what is wrong with the output, or nullptr if nothing is.
  const char* (*check)();
};

extern const Kernel kBignum;
extern const Kernel kChacha20;
extern const Kernel kEditDistance;
extern const Kernel kFft;
extern const Kernel kInterpreter;
extern const Kernel kLiveAcrossCalls;
extern const Kernel kMatrixTile;
extern const Kernel kNbody;
extern const Kernel kParser;
extern const Kernel kSha256;
extern const Kernel kSortingNetwork;
extern const Kernel kStencil;

// The same inputs on every platform: a linear congruential generator with Knuth's MMIX constants.
class Random {
 public:
  uint32_t Next() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>(state_ >> 32);
  }

  int Below(int limit) { return static_cast<int>(Next() % limit); }

 private:
  uint64_t state_ = 1;
};

// Leaves room for another order of rounding. A NaN is near nothing.
inline bool Near(double actual, double expected) {
  return __builtin_fabs(actual - expected) <= 1e-9 * (1 + __builtin_fabs(expected));
}

constexpr uint32_t RotateLeft(uint32_t x, int bits) { return x << bits | x >> (32 - bits); }
constexpr uint32_t RotateRight(uint32_t x, int bits) { return x >> bits | x << (32 - bits); }

}  // namespace kernels
