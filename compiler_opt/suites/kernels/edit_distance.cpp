// Levenshtein distance in strips of eight rows. Eight cells are carried round the loop, each
// depending on the last, beside eight letters that do not change.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kLength = 96;
constexpr int kStrip = 8;

int source[kLength];
int target[kLength];
// Every eighth row of the table, without its first column.
int rows[kLength / kStrip + 1][kLength];

void Prepare() {
  Random random;
  for (int i = 0; i < kLength; ++i) {
    source[i] = random.Below(4);
    target[i] = random.Below(4);
    rows[0][i] = i + 1;
  }
}

int Min(int a, int b) { return a < b ? a : b; }

void Run() {
  for (int top = 0; top < kLength; top += kStrip) {
    int left[kStrip];
    for (int i = 0; i < kStrip; ++i) left[i] = top + i + 1;
    int corner = top;
    for (int column = 0; column < kLength; ++column) {
      int diagonal = corner;
      int above = corner = rows[top / kStrip][column];
#pragma GCC unroll 8
      for (int i = 0; i < kStrip; ++i) {
        above = Min(Min(above, left[i]) + 1, diagonal + (source[top + i] != target[column]));
        diagonal = left[i];
        left[i] = above;
      }
      rows[top / kStrip + 1][column] = above;
    }
  }
}

const char* Check() {
  static int table[kLength + 1][kLength + 1];
  for (int i = 0; i <= kLength; ++i) table[i][0] = table[0][i] = i;
  for (int i = 1; i <= kLength; ++i) {
    for (int j = 1; j <= kLength; ++j) {
      const int replace = table[i - 1][j - 1] + (source[i - 1] != target[j - 1]);
      table[i][j] = Min(replace, Min(table[i - 1][j], table[i][j - 1]) + 1);
      if (i % kStrip == 0 && rows[i / kStrip][j - 1] != table[i][j]) {
        return "a distance differs from the full table";
      }
    }
  }
  return nullptr;
}

}  // namespace

const Kernel kEditDistance = {"edit_distance", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(source, sizeof source);
  optbench_input(target, sizeof target);
  optbench_output(rows, sizeof rows);
  optbench_elements(kLength * kLength);
  optbench_bytes(sizeof source + sizeof target + sizeof rows);
}
#endif

}  // namespace kernels
