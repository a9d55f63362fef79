// SPIR-V's stage.

#include <benchmark/benchmark.h>
#include <spirv-tools/libspirv.h>

#include <memory>

#include "inputs.h"

namespace corpus {
namespace {

void ValidateSpirv(benchmark::State& state, const optbench::Input& input) {
  if (input.words.empty()) {
    return state.SkipWithError("not SPIR-V: its length or its magic number is wrong");
  }
  // The environment that spirv-val takes by default.
  const std::unique_ptr<spv_context_t, decltype(&spvContextDestroy)> context(
      spvContextCreate(SPV_ENV_UNIVERSAL_1_6), spvContextDestroy);
  const auto validate = [&](spv_diagnostic* diagnostic) {
    return spvValidateBinary(context.get(), input.words.data(), input.words.size(), diagnostic);
  };
  spv_diagnostic diagnostic = nullptr;
  const bool valid = validate(&diagnostic) == SPV_SUCCESS;
  if (!valid) state.SkipWithError(diagnostic ? diagnostic->error : "the validator gave no reason");
  spvDiagnosticDestroy(diagnostic);
  if (!valid) return;
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(validate(nullptr));
}

OPTBENCH_BENCHMARK_INPUTS_ENDING_IN(".spv", ValidateSpirv);

}  // namespace
}  // namespace corpus
