// Running sums around calls. Ten integers compete for the few callee-saved registers, and on
// x86-64 no register keeps the four doubles.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kValues = 1500;
constexpr int kHashes = 10;
constexpr int kAverages = 4;

uint32_t values[kValues];
uint64_t hashes[kHashes];
double averages[kAverages];

uint32_t Scramble(uint32_t x) { return (x ^ x >> 15) * 0x2c1b3c6dU; }

// Volatile, so that the compiler can neither inline the callee nor learn what it clobbers.
uint32_t (*volatile scramble)(uint32_t) = Scramble;

constexpr uint64_t Multiplier(int i) { return 1000003 + 2 * i; }
// Slow enough that the first value still shows at the end.
constexpr double Decay(int i) { return 1 - 0.0001 * (i + 1); }

void Prepare() {
  Random random;
  for (uint32_t& value : values) value = random.Next();
}

void Run() {
  uint64_t hash[kHashes] = {};
  double average[kAverages] = {};
  for (const uint32_t value : values) {
    uint32_t x = scramble(value);
#pragma GCC unroll 10
    for (int i = 0; i < kHashes; ++i) hash[i] = hash[i] * Multiplier(i) + x;
    // A rare second call rewards splitting live ranges around it.
    if (x % 16 == 0) x = scramble(x);
#pragma GCC unroll 4
    for (int i = 0; i < kAverages; ++i) average[i] = average[i] * Decay(i) + x;
  }
#pragma GCC unroll 10
  for (int i = 0; i < kHashes; ++i) hashes[i] = hash[i];
  for (int i = 0; i < kAverages; ++i) averages[i] = average[i];
}

const char* Check() {
#pragma GCC unroll 1
  for (int i = 0; i < kHashes; ++i) {
    uint64_t hash = 0;
    for (const uint32_t value : values) hash = hash * Multiplier(i) + Scramble(value);
    if (hashes[i] != hash) return "a hash differs from the one computed alone";
  }
#pragma GCC unroll 1
  for (int i = 0; i < kAverages; ++i) {
    double average = 0;
    for (const uint32_t value : values) {
      const uint32_t x = Scramble(value);
      average = average * Decay(i) + (x % 16 == 0 ? Scramble(x) : x);
    }
    if (!Near(averages[i], average)) return "an average differs from the one computed alone";
  }
  return nullptr;
}

}  // namespace

const Kernel kLiveAcrossCalls = {"live_across_calls", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(values, sizeof values);
  optbench_output(hashes, sizeof hashes);
  optbench_output_doubles(averages, kAverages, 1e-9);
  optbench_elements(kValues);
  optbench_bytes(sizeof values + sizeof hashes + sizeof averages);
  optbench_flops(kValues * kAverages * 2, 64);
}
#endif

}  // namespace kernels
