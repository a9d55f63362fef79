// KERNEL REPORT OUTPUT [WARMUP WARMUP_TIME ITERATIONS MIN_TIME]
//
// The native counterpart of wasm/pages/measure.js. It times the kernel if given the four numbers.
// It then runs it on the prepared data, and writes the outputs to OUTPUT and JSON to REPORT.

#define _POSIX_C_SOURCE 200809L  // NOLINT(bugprone-reserved-identifier)
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "optbench_kernel.h"

void optbench_loop(int count);

enum { kMostBuffers = 64, kFewestBatches = 8, kMostBatches = 1 << 16, kLargestBatch = 1 << 30 };
static const double kBatchSeconds = 1e-3;

struct Buffer {
  void* data;
  size_t size;
  int is_output;
  void* prepared;
  void* outside;  // The caller's side of the copy.
};

static struct Buffer buffers[kMostBuffers];
static int buffer_count;
static double elements, bytes, flops;
static int flop_bits;
static double warmup, warmup_time, iterations, min_time;

static void Require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  exit(1);
}

static void Declare(void* data, size_t size, int is_output) {
  Require(buffer_count < kMostBuffers, "a kernel may declare up to 64 buffers");
  buffers[buffer_count++] = (struct Buffer){data, size, is_output, NULL, NULL};
}

void optbench_input(void* data, size_t bytes) { Declare(data, bytes, 0); }
void optbench_output(void* data, size_t bytes) { Declare(data, bytes, 1); }
void optbench_output_floats(float* data, size_t count, double tolerance) {
  (void)tolerance;
  Declare(data, count * sizeof *data, 1);
}
void optbench_output_doubles(double* data, size_t count, double tolerance) {
  (void)tolerance;
  Declare(data, count * sizeof *data, 1);
}

static double Amount(double count) {
  Require(count >= 0 && count < 1e30, "an amount of work must be a number, and not negative");
  return count;
}

void optbench_elements(double count) { elements = Amount(count); }
void optbench_bytes(double count) { bytes = Amount(count); }
void optbench_flops(double count, int bits) {
  Require(bits == 32 || bits == 64, "optbench_flops takes 32 or 64 as its bits");
  flops = Amount(count);
  flop_bits = bits;
}

static void* CopyOf(const struct Buffer* buffer) {
  void* copy = malloc(buffer->size + 1);
  Require(copy != NULL, "out of memory");
  return memcpy(copy, buffer->data, buffer->size);
}

static void CallWithCopies(int count) {
  const struct Buffer* const end = buffers + buffer_count;
  while (count-- > 0) {
    for (const struct Buffer* each = buffers; each != end; ++each) {
      if (!each->is_output) memcpy(each->data, each->prepared, each->size);
    }
    optbench_run();
    for (const struct Buffer* each = buffers; each != end; ++each) {
      if (each->is_output) memcpy(each->outside, each->data, each->size);
    }
    __asm__ volatile("" ::: "memory");
  }
}

static double Now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double Timed(void (*volatile batch)(int), int count) {
  const double start = Now();
  batch(count);
  return Now() - start;
}

static int Ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

// Nanoseconds a call. wasm/pages/timing.js explains the method.
static double TimeCalls(void (*batch)(int), double* calls) {
  int count = 1;
  const double warm_at = Now() + warmup_time;
  for (long long made = 0; (double)made < warmup || Now() < warm_at;) {
    made += count;
    if (Timed(batch, count) < kBatchSeconds && count < kLargestBatch) count *= 2;
  }
  static double times[kMostBatches];
  int kept = 0;
  double fastest = 0;
  while (kept < (count > 1 ? kFewestBatches : 1) || (double)kept * count < iterations ||
         kept * fastest < min_time) {
    const double seconds = Timed(batch, count);
    if ((seconds < kBatchSeconds / 2 || kept == kMostBatches) && count < kLargestBatch) {
      count *= 2;
      kept = 0;
    } else if (kept < kMostBatches) {
      if (kept == 0 || seconds < fastest) fastest = seconds;
      times[kept++] = seconds;
    } else {
      break;
    }
  }
  qsort(times, kept, sizeof *times, Ascending);
  const int half = (kept + 1) / 2;
  double sum = 0;
  for (int i = 0; i < half; ++i) sum += times[i];
  *calls = (double)kept * count;
  return 1e9 * sum / half / count;
}

static void Time(char** numbers, FILE* report) {
  warmup = strtod(numbers[0], NULL);
  warmup_time = strtod(numbers[1], NULL);
  iterations = strtod(numbers[2], NULL);
  min_time = strtod(numbers[3], NULL);
  for (int i = 0; i < buffer_count; ++i) {
    buffers[i].prepared = CopyOf(&buffers[i]);
    if (buffers[i].is_output) buffers[i].outside = CopyOf(&buffers[i]);
  }
  double calls = 0;
  const double inner = TimeCalls(optbench_loop, &calls);
  fprintf(report, "\"inner_call_time\": %.9g, \"iterations\": %.0f, ", inner, calls);
  fprintf(report, "\"call_time\": %.9g, ", TimeCalls(CallWithCopies, &calls));
  for (int i = 0; i < buffer_count; ++i) {
    memcpy(buffers[i].data, buffers[i].prepared, buffers[i].size);
  }
}

int main(int argc, char** argv) {
  Require(argc == 3 || argc == 7, "usage: REPORT OUTPUT [WARMUP WARMUP_TIME ITERATIONS MIN_TIME]");
  FILE* report = fopen(argv[1], "w");
  FILE* output = fopen(argv[2], "w");
  Require(report && output, "cannot write the report or the output");
  optbench_prepare();
  fputs("{", report);
  if (argc == 7) Time(argv + 3, report);
  optbench_run();
  const char* problem = optbench_check();
  if (problem) {
    fprintf(stderr, "\nwrong output: %s\n", problem);
    return 1;
  }

  size_t sizes[2] = {0, 0};
  for (const struct Buffer* each = buffers; each != buffers + buffer_count; ++each) {
    sizes[each->is_output] += each->size;
    if (each->is_output) fwrite(each->data, 1, each->size, output);
  }
  Require(sizes[1] > 0, "it declares no output, so it cannot be checked. Call optbench_output");
  fprintf(report, "\"elements\": %.17g, \"bytes\": %.17g, \"flops\": %.17g, ", elements, bytes,
          flops);
  fprintf(report, "\"flop_bits\": %d, \"buffer_bytes\": %zu}\n", flop_bits, sizes[0] + sizes[1]);
  Require(!ferror(output) && fclose(output) == 0 && fclose(report) == 0, "cannot write its files");
  return 0;
}
