// A radix-8 Stockham FFT. Each butterfly holds eight complex values, seven twiddle factors and
// the strided addresses of them all.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kSize = 512;
constexpr int kSignals = 2;

struct Complex {
  double re, im;
};

Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

Complex roots[kSize];
Complex signals[kSignals][kSize];
Complex spectra[kSignals][kSize];
Complex scratch[kSize];

void Prepare() {
  for (int i = 0; i < kSize; ++i) {
    const double angle = -2 * 3.14159265358979323846 * i / kSize;
    roots[i] = {__builtin_cos(angle), __builtin_sin(angle)};
  }
  Random random;
  for (auto& signal : signals) {
    for (Complex& value : signal) value = {random.Next() * 0x1p-32, random.Next() * 0x1p-32};
  }
}

Complex QuarterTurn(Complex a) { return {a.im, -a.re}; }
Complex EighthTurn(Complex a) {
  constexpr double kHalfRoot2 = 0.70710678118654752440;
  return {(a.re + a.im) * kHalfRoot2, (a.im - a.re) * kHalfRoot2};
}

[[gnu::always_inline]] inline void Transform4(Complex a, Complex b, Complex c, Complex d,
                                              Complex* every_other) {
  every_other[0] = (a + c) + (b + d);
  every_other[2] = (a - c) + QuarterTurn(b - d);
  every_other[4] = (a + c) - (b + d);
  every_other[6] = (a - c) - QuarterTurn(b - d);
}

[[gnu::noinline]] void Pass(const Complex* __restrict from, Complex* __restrict to, int stride) {
  for (int group = 0; group < kSize / 8; group += stride) {
    for (int i = 0; i < stride; ++i) {
      Complex x[8];
      Complex y[8];
      for (int k = 0; k < 8; ++k) x[k] = from[group + i + k * (kSize / 8)];
      Transform4(x[0] + x[4], x[1] + x[5], x[2] + x[6], x[3] + x[7], y);
      Transform4(x[0] - x[4], EighthTurn(x[1] - x[5]), QuarterTurn(x[2] - x[6]),
                 QuarterTurn(EighthTurn(x[3] - x[7])), y + 1);
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k) to[8 * group + i + k * stride] = y[k] * roots[k * group];
    }
  }
}

void Run() {
  for (int i = 0; i < kSignals; ++i) {
    Pass(signals[i], spectra[i], 1);
    Pass(spectra[i], scratch, 8);
    Pass(scratch, spectra[i], 64);
  }
}

const char* Check() {
  for (int i = 0; i < kSignals; ++i) {
    for (int k = 0; k < kSize; ++k) {
      Complex sum = {0, 0};
      for (int n = 0; n < kSize; ++n) sum = sum + signals[i][n] * roots[k * n % kSize];
      if (!Near(spectra[i][k].re, sum.re) || !Near(spectra[i][k].im, sum.im)) {
        return "a frequency differs from the direct Fourier sum";
      }
    }
  }
  return nullptr;
}

}  // namespace

const Kernel kFft = {"fft", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(signals, sizeof signals);
  optbench_output_doubles(&spectra[0][0].re, 2 * kSignals * kSize, 1e-9);
  optbench_elements(kSignals * kSize);
  optbench_bytes(sizeof roots + sizeof signals + sizeof spectra);
  // A butterfly has 24 complex sums, 2 eighth turns and 8 complex products.
  constexpr int kButterflies = kSignals * 3 * (kSize / 8);
  optbench_flops(kButterflies * (24 * 2 + 2 * 4 + 8 * 6), 64);
}
#endif

}  // namespace kernels
