// Registers each kernel with Google Benchmark, under its own name.

#include <benchmark/benchmark.h>

#include <string>

#include "kernel.h"

namespace kernels {
namespace {

void Measure(benchmark::State& state, const Kernel* kernel) {
  kernel->prepare();
  const auto run = kernel->run;
  for ([[maybe_unused]] auto _ : state) {
    run();
    // Link-time optimization could otherwise see that one run is enough.
    benchmark::ClobberMemory();
  }
  if (const char* problem = kernel->check()) {
    state.SkipWithError((std::string("wrong output: ") + problem).c_str());
  }
}

void RegisterAll() {
  for (const Kernel* kernel :
       {&kBignum, &kChacha20, &kEditDistance, &kFft, &kInterpreter, &kLiveAcrossCalls, &kMatrixTile,
        &kNbody, &kParser, &kSha256, &kSortingNetwork, &kStencil}) {
    benchmark::RegisterBenchmark(kernel->name, Measure, kernel);
  }
}

}  // namespace
}  // namespace kernels

int main(int argc, char** argv) {
  kernels::RegisterAll();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
