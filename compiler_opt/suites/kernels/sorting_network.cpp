// Batcher's odd-even merge sort on rows of 32 keys: straight-line code with twice as many live
// values as registers, where all that counts is which one to evict.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kRows = 96;
constexpr int kKeys = 32;

using Row = uint64_t[kKeys];

Row unsorted[kRows];
Row sorted[kRows];

void Prepare() {
  Random random;
  for (Row& row : unsorted) {
    for (uint64_t& key : row) key = uint64_t{random.Next()} * random.Next();
  }
}

[[gnu::always_inline]] inline void Order(uint64_t& low, uint64_t& high) {
  const uint64_t a = low;
  const uint64_t b = high;
  low = a < b ? a : b;
  high = a < b ? b : a;
}

template <int kCount, int kStep>
[[gnu::always_inline]] inline void Merge(uint64_t* keys) {
  if constexpr (2 * kStep < kCount) {
    Merge<kCount, 2 * kStep>(keys);
    Merge<kCount, 2 * kStep>(keys + kStep);
#pragma GCC unroll 16
    for (int i = kStep; i + kStep < kCount; i += 2 * kStep) Order(keys[i], keys[i + kStep]);
  } else {
    Order(keys[0], keys[kStep]);
  }
}

template <int kCount>
[[gnu::always_inline]] inline void Sort(uint64_t* keys) {
  if constexpr (kCount > 1) {
    Sort<kCount / 2>(keys);
    Sort<kCount / 2>(keys + kCount / 2);
    Merge<kCount, 1>(keys);
  }
}

void Run() {
  for (int row = 0; row < kRows; ++row) {
    Row keys;
#pragma GCC unroll 32
    for (int i = 0; i < kKeys; ++i) keys[i] = unsorted[row][i];
    Sort<kKeys>(keys);
#pragma GCC unroll 32
    for (int i = 0; i < kKeys; ++i) sorted[row][i] = keys[i];
  }
}

const char* Check() {
  for (int row = 0; row < kRows; ++row) {
    // The keys of a row are distinct, so their ranks cover every place.
    for (const uint64_t key : unsorted[row]) {
      int rank = 0;
#pragma GCC unroll 1
      for (const uint64_t other : unsorted[row]) rank += other < key;
      if (sorted[row][rank] != key) return "a key is not at its rank";
    }
  }
  return nullptr;
}

}  // namespace

const Kernel kSortingNetwork = {"sorting_network", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(unsorted, sizeof unsorted);
  optbench_output(sorted, sizeof sorted);
  optbench_elements(kRows * kKeys);
  optbench_bytes(sizeof unsorted + sizeof sorted);
}
#endif

}  // namespace kernels
