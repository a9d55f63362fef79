// The ChaCha20 key stream. Sixteen words, all equally hot, just miss fitting the registers.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kBlocks = 64;
constexpr int kCounter = 12;
constexpr int kQuarters[8][4] = {{0, 4, 8, 12},  {1, 5, 9, 13},  {2, 6, 10, 14}, {3, 7, 11, 15},
                                 {0, 5, 10, 15}, {1, 6, 11, 12}, {2, 7, 8, 13},  {3, 4, 9, 14}};

// RFC 8439, section 2.3.2.
constexpr uint32_t kFirstState[16] = {
    0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, 0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c,
    0x13121110, 0x17161514, 0x1b1a1918, 0x1f1e1d1c, 0x00000001, 0x09000000, 0x4a000000, 0x00000000};
constexpr uint32_t kFirstBlock[16] = {
    0xe4e7f110, 0x15593bd1, 0x1fdd0f50, 0xc47120a3, 0xc7f4d1c7, 0x0368c033, 0x9aaa2204, 0x4e6cd4c3,
    0x466482d2, 0x09aa9f07, 0x05d7c214, 0xa2028bd9, 0xd19c12b5, 0xb94e16de, 0xe883d0cb, 0x4e3c50a2};

uint32_t states[kBlocks][16];
uint32_t stream[kBlocks][16];

void Prepare() {
  for (int block = 0; block < kBlocks; ++block) {
    for (int i = 0; i < 16; ++i) states[block][i] = kFirstState[i];
    states[block][kCounter] += block;
  }
}

void Mix(uint32_t& sum, uint32_t addend, uint32_t& rotated, int bits) {
  sum += addend;
  rotated = RotateLeft(rotated ^ sum, bits);
}

void Unmix(uint32_t& sum, uint32_t addend, uint32_t& rotated, int bits) {
  rotated = RotateRight(rotated, bits) ^ sum;
  sum -= addend;
}

void Run() {
  for (int block = 0; block < kBlocks; ++block) {
    uint32_t x[16];
    for (int i = 0; i < 16; ++i) x[i] = states[block][i];
#pragma GCC unroll 1
    for (int round = 0; round < 20; round += 2) {
#pragma GCC unroll 8
      for (const auto& [a, b, c, d] : kQuarters) {
        Mix(x[a], x[b], x[d], 16);
        Mix(x[c], x[d], x[b], 12);
        Mix(x[a], x[b], x[d], 8);
        Mix(x[c], x[d], x[b], 7);
      }
    }
    for (int i = 0; i < 16; ++i) stream[block][i] = x[i] + states[block][i];
  }
}

const char* Check() {
  for (int i = 0; i < 16; ++i) {
    if (stream[0][i] != kFirstBlock[i]) return "the first block is not that of RFC 8439";
  }
  for (int block = 0; block < kBlocks; ++block) {
    uint32_t x[16];
    for (int i = 0; i < 16; ++i) x[i] = stream[block][i] - states[block][i];
    for (int quarter = 79; quarter >= 0; --quarter) {
      const auto& [a, b, c, d] = kQuarters[quarter % 8];
      Unmix(x[c], x[d], x[b], 7);
      Unmix(x[a], x[b], x[d], 8);
      Unmix(x[c], x[d], x[b], 12);
      Unmix(x[a], x[b], x[d], 16);
    }
    for (int i = 0; i < 16; ++i) {
      if (x[i] != states[block][i]) return "undoing the rounds does not give the input back";
    }
  }
  return nullptr;
}

}  // namespace

const Kernel kChacha20 = {"chacha20", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(states, sizeof states);
  optbench_output(stream, sizeof stream);
  optbench_elements(kBlocks);
  optbench_bytes(sizeof states + sizeof stream);
}
#endif

}  // namespace kernels
