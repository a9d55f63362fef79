// SHA-256 compression. Eight hot working words compete with sixteen cooler schedule words.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kMessageBytes = 2048;
constexpr int kBlocks = kMessageBytes / 64 + 1;

// Python's hashlib.sha256(bytes(i % 251 for i in range(2048))).
constexpr uint32_t kDigest[8] = {0xb2a81706, 0x14e23194, 0xae295142, 0x3d601987,
                                 0xf518ce2f, 0x11205d7b, 0x0b708080, 0x103b9f76};

uint32_t initial[8];
uint32_t constants[64];
uint32_t blocks[kBlocks][16];
uint32_t digest[8];

uint32_t FractionBits(double x) { return static_cast<uint32_t>(static_cast<uint64_t>(x * 0x1p32)); }

void Prepare() {
  // FIPS 180-4 takes its constants from the roots of the first primes.
  for (int n = 2, found = 0; found < 64; ++n) {
    int divisor = 2;
    while (n % divisor != 0) ++divisor;
    if (divisor < n) continue;
    if (found < 8) initial[found] = FractionBits(__builtin_sqrt(n));
    constants[found++] = FractionBits(__builtin_cbrt(n));
  }
  for (int i = 0; i < kMessageBytes; ++i) {
    uint32_t& word = blocks[i / 64][i / 4 % 16];
    word = word << 8 | i % 251;
  }
  blocks[kBlocks - 1][0] = 0x80000000;
  blocks[kBlocks - 1][15] = kMessageBytes * 8;
}

uint32_t BigSigma(uint32_t x, int p, int q, int r) {
  return RotateRight(x, p) ^ RotateRight(x, q) ^ RotateRight(x, r);
}

uint32_t SmallSigma(uint32_t x, int p, int q, int r) {
  return RotateRight(x, p) ^ RotateRight(x, q) ^ x >> r;
}

void Compress(const uint32_t (&block)[16]) {
  uint32_t w[16];
  for (int i = 0; i < 16; ++i) w[i] = block[i];
  auto [a, b, c, d, e, f, g, h] = digest;
#pragma GCC unroll 1
  for (int round = 0; round < 64; round += 16) {
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) {
      const uint32_t t1 =
          h + BigSigma(e, 6, 11, 25) + ((e & f) ^ (~e & g)) + constants[round + i] + w[i];
      const uint32_t t2 = BigSigma(a, 2, 13, 22) + ((a & b) ^ (a & c) ^ (b & c));
      h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
      w[i] += SmallSigma(w[(i + 1) % 16], 7, 18, 3) + w[(i + 9) % 16] +
              SmallSigma(w[(i + 14) % 16], 17, 19, 10);
    }
  }
  const uint32_t words[8] = {a, b, c, d, e, f, g, h};
  for (int i = 0; i < 8; ++i) digest[i] += words[i];
}

void Run() {
  for (int i = 0; i < 8; ++i) digest[i] = initial[i];
  for (const auto& block : blocks) Compress(block);
}

const char* Check() {
  for (int i = 0; i < 8; ++i) {
    if (digest[i] != kDigest[i]) return "the digest is not the known one";
  }
  return nullptr;
}

}  // namespace

const Kernel kSha256 = {"sha256", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(blocks, sizeof blocks);
  optbench_output(digest, sizeof digest);
  optbench_elements(kBlocks);
  optbench_bytes(sizeof initial + sizeof constants + sizeof blocks + sizeof digest);
}
#endif

}  // namespace kernels
