// A 5x5 convolution. Its 25 weights never change in the loop, and outnumber the vector registers.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kSize = 64;
constexpr int kWidth = 5;
constexpr int kPadded = kSize + kWidth - 1;

// Small whole numbers, so that sums are exact in any order.
float weights[kWidth][kWidth];
float in[kPadded][kPadded];
float out[kSize][kSize];

void Prepare() {
  Random random;
  for (int i = 0; i < kWidth * kWidth; ++i) weights[i / kWidth][i % kWidth] = i + 1;
  for (auto& row : in) {
    for (float& value : row) value = random.Below(256);
  }
}

void Run() {
  for (int y = 0; y < kSize; ++y) {
    for (int x = 0; x < kSize; ++x) {
      float sum = 0;
#pragma GCC unroll 5
      for (int dy = 0; dy < kWidth; ++dy) {
#pragma GCC unroll 5
        for (int dx = 0; dx < kWidth; ++dx) sum += weights[dy][dx] * in[y + dy][x + dx];
      }
      out[y][x] = sum;
    }
  }
}

const char* Check() {
  for (int y = 0; y < kSize; ++y) {
    for (int x = 0; x < kSize; ++x) {
      int sum = 0;
#pragma GCC unroll 1
      for (int i = 0; i < kWidth * kWidth; ++i) {
        sum += (i + 1) * static_cast<int>(in[y + i / kWidth][x + i % kWidth]);
      }
      if (!Near(out[y][x], sum)) return "a point differs from the sum in integers";
    }
  }
  return nullptr;
}

}  // namespace

const Kernel kStencil = {"stencil", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(weights, sizeof weights);
  optbench_input(in, sizeof in);
  optbench_output_floats(out[0], kSize * kSize, 0);
  optbench_elements(kSize * kSize);
  optbench_bytes(sizeof weights + sizeof in + sizeof out);
  optbench_flops(kSize * kSize * kWidth * kWidth * 2, 32);
}
#endif

}  // namespace kernels
