// A matrix product in 4x8 tiles. The accumulators alone fill all sixteen SSE registers.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kSize = 40;
constexpr int kRows = 4;
constexpr int kColumns = 8;

double left[kSize][kSize];
double right[kSize][kSize];
double product[kSize][kSize];

void Prepare() {
  Random random;
  for (int i = 0; i < kSize * kSize; ++i) {
    left[i / kSize][i % kSize] = random.Below(200) - 100;
    right[i / kSize][i % kSize] = random.Below(200) - 100;
  }
}

void MultiplyTile(int top, int first) {
  double sums[kRows][kColumns] = {};
  for (int k = 0; k < kSize; ++k) {
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
      for (int j = 0; j < kColumns; ++j) sums[i][j] += left[top + i][k] * right[k][first + j];
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kColumns; ++i) {
    product[top + i / kColumns][first + i % kColumns] = sums[i / kColumns][i % kColumns];
  }
}

void Run() {
  for (int top = 0; top < kSize; top += kRows) {
    for (int first = 0; first < kSize; first += kColumns) MultiplyTile(top, first);
  }
}

const char* Check() {
  for (int i = 0; i < kSize; ++i) {
    for (int j = 0; j < kSize; ++j) {
      double sum = 0;
#pragma GCC unroll 1
      for (int k = 0; k < kSize; ++k) sum += left[i][k] * right[k][j];
      if (!Near(product[i][j], sum)) return "an element differs from the plain dot product";
    }
  }
  return nullptr;
}

}  // namespace

const Kernel kMatrixTile = {"matrix_tile", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(left, sizeof left);
  optbench_input(right, sizeof right);
  optbench_output_doubles(product[0], kSize * kSize, 1e-9);
  optbench_elements(kSize * kSize);
  optbench_bytes(sizeof left + sizeof right + sizeof product);
  optbench_flops(2 * kSize * kSize * kSize, 64);
}
#endif

}  // namespace kernels
