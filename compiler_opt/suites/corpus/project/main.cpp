// The corpus benchmark. Each stage registers itself; flags that are not Google Benchmark's are
// LLVM's, as in -regalloc=basic.

#include <benchmark/benchmark.h>

#ifdef CORPUS_HAS_LLVM
#include "llvm_stages.h"
#endif

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
#ifdef CORPUS_HAS_LLVM
  if (!corpus::StartLlvm(argc, argv)) return 2;
#else
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
#endif
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
