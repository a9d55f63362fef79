// Measures what one core can do at best, and prints it as JSON. Built with -march=native.
//
// Whatever else the machine does can only slow a trial, so each figure is the best of many. The
// trials are shorter than a time slice, take turns, and move from core to core.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__AVX512F__)
enum { kWidth = 64, kChains = 24 };
#elif defined(__AVX__)
enum { kWidth = 32, kChains = 14 };
#elif defined(__aarch64__)
enum { kWidth = 16, kChains = 24 };
#else
enum { kWidth = 16, kChains = 14 };
#endif

enum { kAdders = kChains * 3 / 7 };
enum { kRounds = 48, kSteps = 20000, kSizes = 7, kSmallest = 16 << 10 };
enum { kChunk = 1 << 20, kFewestChunks = 4, kMostChunks = 64 };

typedef double Doubles __attribute__((vector_size(kWidth)));
typedef float Floats __attribute__((vector_size(kWidth)));

#define TRIAL __attribute__((noinline, min_vector_width(kWidth * 8))) static double

static volatile double unknown = 0.5;

static double Now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// Independent chains, of which `adding` only add: some CPUs have adders beside their FMA units.
// clang-format off
#define ARITHMETIC(name, Vector, Scalar, adding)                                  \
  TRIAL name(void) {                                                              \
    const Vector half = (Vector){0} + (Scalar)unknown;                            \
    Vector chains[kChains];                                                       \
    for (int i = 0; i < kChains; ++i) chains[i] = half * (Scalar)(unknown + i);   \
    for (int step = 0; step < kSteps; ++step) {                                   \
      _Pragma("unroll") for (int i = 0; i < kChains; ++i) {                       \
        chains[i] = i < (adding) ? chains[i] + half : chains[i] * half + half;    \
      }                                                                           \
    }                                                                             \
    volatile Vector sink;                                                         \
    for (int i = 0; i < kChains; ++i) sink = chains[i];                           \
    (void)sink;                                                                   \
    return (double)kSteps * (2 * kChains - (adding)) * kWidth / sizeof(Scalar);   \
  }
// clang-format on

ARITHMETIC(FusedDoubles, Doubles, double, 0)
ARITHMETIC(MixedDoubles, Doubles, double, kAdders)
ARITHMETIC(FusedFloats, Floats, float, 0)
ARITHMETIC(MixedFloats, Floats, float, kAdders)

// Each goes over the data once, and gives the bytes that it read and wrote.
TRIAL Read(void* data, size_t size) {
  volatile Doubles* vectors = data;
#pragma unroll 16
  for (size_t i = 0; i < size / kWidth; ++i) (void)vectors[i];
  return (double)size;
}

TRIAL Update(void* data, size_t size) {
  volatile Doubles* vectors = data;
#pragma unroll 16
  for (size_t i = 0; i < size / kWidth; ++i) vectors[i] = vectors[i];
  return 2.0 * (double)size;
}

TRIAL ReadAndUpdate(void* data, size_t size) {
  volatile Doubles* vectors = data;
  const size_t half = size / kWidth / 2;
#pragma unroll 16
  for (size_t i = 0; i < half; ++i) {
    (void)vectors[half + i];
    vectors[i] = vectors[i];
  }
  return 1.5 * (double)size;
}

// The C library knows how to write a line without reading it first.
TRIAL Fill(void* data, size_t size) {
  memset(data, 0, size);
  return (double)size;
}

TRIAL Copy(void* data, size_t size) {
  memcpy(data, (char*)data + size / 2, size / 2);
  return (double)size;
}

static void Keep(double* best, double rate) {
  if (rate > *best) *best = rate;
}

static void TryArithmetic(double* best, double (*volatile trial)(void)) {
  for (int i = 0; i < 4; ++i) {
    const double start = Now();
    const double operations = trial();
    Keep(best, operations / (Now() - start));
  }
}

static int Ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

// A pass over much data outlasts a time slice, so it is timed in chunks, and their median counts.
static double Bandwidth(double (*volatile pattern)(void*, size_t), char* data, size_t size) {
  const size_t piece = size < kChunk ? size : kChunk;
  const size_t chunks = size / kChunk < kFewestChunks ? kFewestChunks : size / kChunk;
  double rates[kMostChunks];
  for (size_t chunk = 0; chunk < chunks; ++chunk) {
    char* const at = data + chunk * kChunk % size;
    double bytes = 0;
    const double start = Now();
    for (size_t done = 0; done < kChunk; done += piece) bytes += pattern(at, piece);
    rates[chunk] = bytes / (Now() - start);
  }
  qsort(rates, chunks, sizeof *rates, Ascending);
  return rates[chunks / 2];
}

static void TryBandwidth(double* best, char* data, size_t size) {
  // The first finds the caches cold, so it comes again.
  double (*const patterns[])(void*, size_t) = {Read, Update, ReadAndUpdate, Fill, Copy, Read};
  for (size_t i = 0; i < sizeof patterns / sizeof *patterns; ++i) {
    Keep(best, Bandwidth(patterns[i], data, size));
  }
}

static void MoveToNextCore(const cpu_set_t* allowed) {
  static int core = -1;
  do core = (core + 1) % CPU_SETSIZE;
  while (!CPU_ISSET(core, allowed));
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  sched_setaffinity(0, sizeof one, &one);
}

static size_t SizeOf(int rung) { return (size_t)kSmallest << 2 * rung; }

int main(void) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  void* data = aligned_alloc(4096, SizeOf(kSizes - 1));
  if (!data) return 1;
  memset(data, 1, SizeOf(kSizes - 1));

  double doubles = 0, floats = 0, bandwidth[kSizes] = {0};
  for (int round = 0; round < kRounds; ++round) {
    MoveToNextCore(&allowed);
    TryArithmetic(&doubles, FusedDoubles);
    TryArithmetic(&doubles, MixedDoubles);
    TryArithmetic(&floats, FusedFloats);
    TryArithmetic(&floats, MixedFloats);
    for (int rung = 0; rung < kSizes; ++rung) {
      const int period = SizeOf(rung) / kChunk > kFewestChunks ? 7 : 1;  // These trials are long.
      if (round % period == 0) TryBandwidth(&bandwidth[rung], data, SizeOf(rung));
    }
  }
  free(data);

  printf("{\"vector_bits\": %d, \"flops_per_second\": {\"64\": %.4g, \"32\": %.4g},", kWidth * 8,
         doubles, floats);
  printf(" \"bytes_per_second\": {");
  for (int rung = 0; rung < kSizes; ++rung) {
    printf("%s\"%zu\": %.4g", rung ? ", " : "", SizeOf(rung), bandwidth[rung]);
  }
  puts("}}");
}
