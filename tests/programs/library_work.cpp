// Work that is mostly the libraries', as a program, a benchmark or a test.
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

extern "C" [[gnu::noinline]] void Tabulate() {
  std::map<int, std::string> names;
  for (int i = 0; i < 1500; ++i) names[i * 7919 % 10007] = std::string(20 + i % 50, 'x');
  std::vector<char> large(1 << 20);
  long sum = 0;
  for (size_t at = 0; at < large.size(); at += 64) sum += static_cast<volatile char&>(large[at]);
  std::printf("%zu %ld\n", names.size(), sum);
}

#ifdef AS_BENCHMARK
#include <benchmark/benchmark.h>

void Table(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) Tabulate();
}
BENCHMARK(Table)->Iterations(3);

void Pauses(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) {
    state.PauseTiming();
    benchmark::DoNotOptimize(std::vector<char>(100).data());
    state.ResumeTiming();
    benchmark::DoNotOptimize(std::vector<char>(30).data());
  }
}
BENCHMARK(Pauses)->Iterations(50'000);

void Hold(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) {
    benchmark::DoNotOptimize(std::vector<char>(state.range(0) << 20, 1).data());
  }
}
BENCHMARK(Hold)->Arg(40)->Arg(1)->Iterations(1);

BENCHMARK_MAIN();
#elif defined(AS_TEST)
#include <gtest/gtest.h>

TEST(Library, Table) { Tabulate(); }
#else
int main() { Tabulate(); }
#endif
