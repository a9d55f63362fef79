// Benchmarks whose timed loops do known work, among much that must not count.
#include <benchmark/benchmark.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "work.h"

namespace {

// 1000 stores, or 100 page faults.
void Unit() {
  Work(1000);
  const size_t size = 100 * getpagesize();
  auto* pages = static_cast<volatile char*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (size_t at = 0; at < size; at += getpagesize()) (void)pages[at];
  munmap(const_cast<char*>(pages), size);
}

void Empty(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) benchmark::ClobberMemory();
}
BENCHMARK(Empty);

void Loop(benchmark::State& state) {
  for (int i = 0; i < 50; ++i) Unit();
  for ([[maybe_unused]] auto step : state) Unit();
  for (int i = 0; i < 50; ++i) Unit();
  state.counters["odd"] = NAN;
}
BENCHMARK(Loop);
BENCHMARK(Loop)->Iterations(7);
BENCHMARK(Loop)->MinTime(0.05);
BENCHMARK(Loop)->Repetitions(3)->ReportAggregatesOnly();
BENCHMARK(Loop)->Threads(3);
BENCHMARK(Loop)->Name("Loop<a|b>(c+d)[e]");
BENCHMARK(Loop)->Name("Two\nlines");
BENCHMARK(Loop)->Name("Twice");
BENCHMARK(Loop)->Name("Twice");

void Batches(benchmark::State& state) {
  while (state.KeepRunningBatch(64)) {
    for (int i = 0; i < 64; ++i) Unit();
  }
}
BENCHMARK(Batches);

void Paused(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) {
    state.PauseTiming();
    Unit();
    if (state.range(0)) std::async(std::launch::async, Unit).get();
    state.ResumeTiming();
    Unit();
  }
}
BENCHMARK(Paused)->Arg(0)->Arg(1);
BENCHMARK(Paused)->Arg(0)->Threads(2);

void InThread(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) std::async(std::launch::async, Unit).get();
}
BENCHMARK(InThread);

void Bad(benchmark::State& state, void (*misbehave)(benchmark::State&), bool leave) {
  for ([[maybe_unused]] auto step : state) {
    misbehave(state);
    if (leave) break;
  }
}
BENCHMARK_CAPTURE(Bad, crash, [](benchmark::State&) { std::abort(); }, false);
BENCHMARK_CAPTURE(Bad, hang, [](benchmark::State&) { pause(); }, false);
BENCHMARK_CAPTURE(Bad, exit, [](benchmark::State&) { std::exit(0); }, false);
BENCHMARK_CAPTURE(
    Bad, error, [](benchmark::State& s) { s.SkipWithError("no \xff \x1b[input"); }, true);
BENCHMARK(Loop)->Name("AfterError");
BENCHMARK_CAPTURE(Bad, unfinished, [](benchmark::State&) {}, true);
BENCHMARK(Loop)->Name("Last");

}  // namespace

int main(int argc, char** argv) {
  std::printf("Banner of process %d\nno line break: ", getpid());
  benchmark::Initialize(&argc, argv);
  std::printf("Ran %zu benchmarks\n", benchmark::RunSpecifiedBenchmarks());
}
