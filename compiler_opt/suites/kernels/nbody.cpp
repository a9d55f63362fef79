// Lennard-Jones forces on four bodies at a time. Twelve read-only coordinates compete with twelve
// sums, which cost a store as well as a load when spilled.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kBodies = 64;
constexpr int kGroup = 4;

struct Vector {
  double x, y, z;
};

Vector positions[kBodies];
Vector forces[kBodies];

void Prepare() {
  Random random;
  for (Vector& position : positions) {
    position = {random.Next() * 0x1p-30, random.Next() * 0x1p-30, random.Next() * 0x1p-30};
  }
}

// Softened, so that a body's force on itself is zero without a branch.
constexpr double kSoftening = 0.5;

void Run() {
  for (int first = 0; first < kBodies; first += kGroup) {
    Vector sums[kGroup] = {};
    for (const Vector& other : positions) {
#pragma GCC unroll 4
      for (int i = 0; i < kGroup; ++i) {
        const Vector& own = positions[first + i];
        const Vector d = {own.x - other.x, own.y - other.y, own.z - other.z};
        const double inverse2 = 1 / (d.x * d.x + d.y * d.y + d.z * d.z + kSoftening);
        const double inverse6 = inverse2 * inverse2 * inverse2;
        const double scale = inverse2 * inverse6 * (48 * inverse6 - 24);
        sums[i].x += scale * d.x;
        sums[i].y += scale * d.y;
        sums[i].z += scale * d.z;
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kGroup; ++i) forces[first + i] = sums[i];
  }
}

const char* Check() {
  for (int i = 0; i < kBodies; ++i) {
    const Vector& own = positions[i];
    Vector sum = {0, 0, 0};
    for (const Vector& other : positions) {
      const Vector d = {own.x - other.x, own.y - other.y, own.z - other.z};
      const double square = d.x * d.x + d.y * d.y + d.z * d.z + kSoftening;
      const double scale = 48 * __builtin_pow(square, -7) - 24 * __builtin_pow(square, -4);
      sum = {sum.x + scale * d.x, sum.y + scale * d.y, sum.z + scale * d.z};
    }
    if (!Near(forces[i].x, sum.x) || !Near(forces[i].y, sum.y) || !Near(forces[i].z, sum.z)) {
      return "a force differs from the textbook formula";
    }
  }
  return nullptr;
}

}  // namespace

const Kernel kNbody = {"nbody", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(positions, sizeof positions);
  optbench_output_doubles(&forces[0].x, 3 * kBodies, 1e-9);
  optbench_elements(kBodies * kBodies);
  optbench_bytes(sizeof positions + sizeof forces);
  // For each pair: the difference, its inverse square, the sixth power, the scale and the sums.
  optbench_flops(kBodies * kBodies * (3 + 7 + 2 + 4 + 6), 64);
}
#endif

}  // namespace kernels
