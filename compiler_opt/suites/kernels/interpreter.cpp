// A bytecode interpreter. The whole machine is live through one dispatch and fifty short handlers,
// each of which touches very little of it.

#include "kernel.h"

namespace kernels {
namespace {

enum Register : uint8_t {
  kStart,
  kLimit,
  kValue,
  kOne,
  kSteps,
  kOdds,
  kEvens,
  kPeak,
  kSum,
  kSumOfSums,
  kOddSum,
  kEvenSum,
  kRegisters
};

// The first four have a register added to them. A jump is followed by its target.
enum Opcode : uint8_t {
  kLoad = 0,
  kStore = kLoad + kRegisters,
  kAdd = kStore + kRegisters,
  kSubtract = kAdd + kRegisters,
  kHalve = kSubtract + kRegisters,
  kJump,
  kJumpIfEven,
  kJumpIfPositive,
  kHalt,
};

enum Label : uint8_t { kNextStart = 0, kStep = 4, kEven = 18, kTally = 25, kTest = 39 };

// Follows the Collatz sequence down to 1 from every start up to the limit, and keeps statistics.
// clang-format off
constexpr uint8_t kProgram[] = {
    // kNextStart
    kLoad + kStart, kAdd + kOne, kStore + kStart, kStore + kValue,
    // kStep
    kLoad + kValue, kJumpIfEven, kEven,
    kAdd + kValue, kAdd + kValue, kAdd + kOne, kStore + kValue, kAdd + kOddSum, kStore + kOddSum,
    kLoad + kOdds, kAdd + kOne, kStore + kOdds, kJump, kTally,
    // kEven
    kHalve, kStore + kValue, kAdd + kEvenSum, kStore + kEvenSum,
    kLoad + kEvens, kAdd + kOne, kStore + kEvens,
    // kTally
    kLoad + kSteps, kAdd + kOne, kStore + kSteps,
    kLoad + kSum, kAdd + kValue, kStore + kSum, kAdd + kSumOfSums, kStore + kSumOfSums,
    kLoad + kPeak, kSubtract + kValue, kJumpIfPositive, kTest, kLoad + kValue, kStore + kPeak,
    // kTest
    kLoad + kValue, kSubtract + kOne, kJumpIfPositive, kStep,
    kLoad + kLimit, kSubtract + kStart, kJumpIfPositive, kNextStart, kHalt};
// clang-format on

constexpr int kLastStart = 40;

int64_t initial[kRegisters];
int64_t result[kRegisters];

void Prepare() {
  initial[kLimit] = kLastStart;
  initial[kOne] = 1;
}

// Constant indices let the compiler keep the machine's registers in real ones.
// clang-format off
#define REGISTER_CASES(n)                                \
  case kLoad + (n):     accumulator = r[n];  break;      \
  case kStore + (n):    r[n] = accumulator;  break;      \
  case kAdd + (n):      accumulator += r[n]; break;      \
  case kSubtract + (n): accumulator -= r[n]; break;
// clang-format on

void Run() {
  int64_t r[kRegisters];
  for (int i = 0; i < kRegisters; ++i) r[i] = initial[i];
  int64_t accumulator = 0;
  for (const uint8_t* next = kProgram;;) {
    switch (*next++) {
      REGISTER_CASES(kStart)
      REGISTER_CASES(kLimit)
      REGISTER_CASES(kValue)
      REGISTER_CASES(kOne)
      REGISTER_CASES(kSteps)
      REGISTER_CASES(kOdds)
      REGISTER_CASES(kEvens)
      REGISTER_CASES(kPeak)
      REGISTER_CASES(kSum)
      REGISTER_CASES(kSumOfSums)
      REGISTER_CASES(kOddSum)
      REGISTER_CASES(kEvenSum)
      case kHalve:
        accumulator >>= 1;
        break;
      case kJump:
        next = kProgram + *next;
        break;
      case kJumpIfEven:
        next = accumulator % 2 == 0 ? kProgram + *next : next + 1;
        break;
      case kJumpIfPositive:
        next = accumulator > 0 ? kProgram + *next : next + 1;
        break;
      default:
        for (int i = 0; i < kRegisters; ++i) result[i] = r[i];
        return;
    }
  }
}

const char* Check() {
  int64_t r[kRegisters] = {kLastStart, kLastStart, 1, 1};
  for (int start = 1; start <= kLastStart; ++start) {
    int64_t value = start;
    do {
      const bool odd = value % 2 != 0;
      value = odd ? 3 * value + 1 : value / 2;
      ++r[kSteps];
      ++r[odd ? kOdds : kEvens];
      r[odd ? kOddSum : kEvenSum] += value;
      r[kSum] += value;
      r[kSumOfSums] += r[kSum];
      if (value > r[kPeak]) r[kPeak] = value;
    } while (value > 1);
  }
  for (int i = 0; i < kRegisters; ++i) {
    if (result[i] != r[i]) return "a register differs from the same program in C++";
  }
  return nullptr;
}

}  // namespace

const Kernel kInterpreter = {"interpreter", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  optbench_input(initial, sizeof initial);
  optbench_output(result, sizeof result);
  optbench_elements(kLastStart);
  optbench_bytes(sizeof kProgram + sizeof initial + sizeof result);
}
#endif

}  // namespace kernels
