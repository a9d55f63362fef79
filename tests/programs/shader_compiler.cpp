// Behaves as the standalone benchmark of a shader compiler does, such as Tint's: a case for each
// stage and embedded input, errors through SkipWithError, a reporter of its own for a dashboard,
// and a main() that refuses every flag but Google Benchmark's and its bots'.

#include <benchmark/benchmark.h>

#include <cstdio>
#include <string_view>
#include <vector>

namespace {

void ValidateIR(benchmark::State& state, std::string_view source) {
  if (source.empty()) return state.SkipWithError("empty.wgsl:1:1 error: no \"entry point\"\n^\n");
  for ([[maybe_unused]] auto _ : state) {
    int depth = 0;
    for (const char c : source) {
      depth += (c == '{') - (c == '}');
      benchmark::DoNotOptimize(depth);
    }
    if (depth != 0) state.SkipWithError("unbalanced");  // And stays in the loop.
  }
}

void KeywordParser(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) benchmark::ClobberMemory();
}

// clang-format off
BENCHMARK_CAPTURE(ValidateIR, cluster-lights.wgsl, "fn main() { loop { } }");
BENCHMARK_CAPTURE(ValidateIR, empty.wgsl, "");
BENCHMARK_CAPTURE(ValidateIR, cut-short.wgsl, "fn main() {");
BENCHMARK_CAPTURE(ValidateIR, atan2-const-eval.spv, "{}");
// clang-format on
BENCHMARK(KeywordParser);

class DashboardReporter : public benchmark::BenchmarkReporter {
  bool ReportContext(const Context&) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      std::printf("*RESULT %s= %f ns\n", run.benchmark_name().c_str(), run.GetAdjustedRealTime());
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (int i = 1; i < argc; ++i) {
    if (std::string_view(argv[i]) != "--verbose") return 1;
  }
  DashboardReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
}
