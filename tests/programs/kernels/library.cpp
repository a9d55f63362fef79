// Leans on the runtime and on the program's own part of the libraries: a constructor that
// allocates, a heap that grows past the program's data, a callback, libm and printf.

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "../../../compiler_opt/suites/kernels/optbench_kernel.h"

namespace {

constexpr int kCount = 64;
std::vector<double> input(kCount, 1.0);
double output[kCount];
char large[3 << 20];
int runs;

int Descending(const void* a, const void* b) {
  return *static_cast<const double*>(a) < *static_cast<const double*>(b) ? 1 : -1;
}

}  // namespace

void optbench_prepare() {
  std::printf("{\"this\": \"is no result\"}\n");
  for (int i = 0; i < kCount; ++i) input[i] += i;
  for (char& each : large) each = 7;
  optbench_input(input.data(), kCount * sizeof(double));
  optbench_input(large, 1);
  optbench_output_doubles(output, kCount, 1e-12);
  optbench_elements(kCount);
}

void optbench_run() {
  std::vector<double> scratch(input);
  // Growing the memory in the middle of the timed calls.
  ++runs;
  if (runs < 12000 && runs % 100 == 1) static_cast<volatile char*>(std::malloc(1 << 17))[0] = 1;
  for (double& value : scratch) value = std::sin(value) * std::exp(value / 50);
  std::qsort(scratch.data(), kCount, sizeof(double), Descending);
  for (int i = 0; i < kCount; ++i) output[i] = scratch[i];
}

const char* optbench_check() {
  for (const char each : large) {
    if (each != 7) return "the heap overwrote the program's data";
  }
  return nullptr;
}
