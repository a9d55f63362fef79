// Products of 336-bit numbers, column by column. Each of the 24 limbs is used a dozen times, far
// apart, along one chain of carries.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kPairs = 192;
constexpr int kLimbs = 12;
// Narrow limbs let a whole column add up in 64 bits.
constexpr int kLimbBits = 28;
constexpr uint32_t kLimbMask = (1U << kLimbBits) - 1;

uint32_t left[kPairs][kLimbs];
uint32_t right[kPairs][kLimbs];
uint32_t products[kPairs][2 * kLimbs];

void Prepare() {
  Random random;
  for (int i = 0; i < kPairs * kLimbs; ++i) {
    left[i / kLimbs][i % kLimbs] = random.Next() & kLimbMask;
    right[i / kLimbs][i % kLimbs] = random.Next() & kLimbMask;
  }
}

[[gnu::noinline]] void Multiply(const uint32_t* x, const uint32_t* y, uint32_t* product) {
  // Read first, so that the product may overwrite a factor.
  uint64_t a[kLimbs];
  uint64_t b[kLimbs];
#pragma GCC unroll 12
  for (int i = 0; i < kLimbs; ++i) a[i] = x[i], b[i] = y[i];
  uint64_t sum = 0;
#pragma GCC unroll 24
  for (int column = 0; column < 2 * kLimbs; ++column) {
#pragma GCC unroll 12
    for (int i = 0; i < kLimbs; ++i) {
      if (i <= column && column - i < kLimbs) sum += a[i] * b[column - i];
    }
    product[column] = sum & kLimbMask;
    sum >>= kLimbBits;
  }
}

void Run() {
  for (int i = 0; i < kPairs; ++i) Multiply(left[i], right[i], products[i]);
}

constexpr uint64_t kPrime = 4294967291;

uint64_t Residue(const uint32_t* limbs, int count) {
  uint64_t residue = 0;
#pragma GCC unroll 1
  while (count-- > 0) residue = ((residue << kLimbBits) + limbs[count]) % kPrime;
  return residue;
}

const char* Check() {
  for (int i = 0; i < kPairs; ++i) {
    const uint64_t expected = Residue(left[i], kLimbs) * Residue(right[i], kLimbs) % kPrime;
    if (Residue(products[i], 2 * kLimbs) != expected) return "a product is wrong modulo a prime";
  }
  return nullptr;
}

}  // namespace

const Kernel kBignum = {"bignum", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(left, sizeof left);
  optbench_input(right, sizeof right);
  optbench_output(products, sizeof products);
  optbench_elements(kPairs);
  optbench_bytes(sizeof left + sizeof right + sizeof products);
}
#endif

}  // namespace kernels
