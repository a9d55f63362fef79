// LLVM's stages. They use its C API, which changes little between versions and compiles quickly.

#include "llvm_stages.h"

#include <benchmark/benchmark.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/CommandLine.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "inputs.h"
#include "llvm_options.h"

namespace corpus {
namespace {

using Machine = std::unique_ptr<LLVMOpaqueTargetMachine, decltype(&LLVMDisposeTargetMachine)>;

std::string Take(char* message) {
  std::string text = message ? message : "";
  LLVMDisposeMessage(message);
  return text;
}

// One input on its way through the stages. It has a context of its own, because a context keeps
// types and constants, which would make every later iteration cheaper than the first.
class Compilation {
 public:
  explicit Compilation(const optbench::Input& input)
      : source_(LLVMCreateMemoryBufferWithMemoryRange(input.bytes.data(), input.bytes.size(),
                                                      std::string(input.name).c_str(), true)) {
    LLVMContextSetDiagnosticHandler(context_, KeepError, &error_);
  }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() {
    LLVMDisposeMemoryBuffer(object_);
    LLVMContextDispose(context_);  // With its module.
    LLVMDisposeMemoryBuffer(source_);
  }

  bool Parse() {
    char* message = nullptr;
#if LLVM_VERSION_MAJOR >= 22
    const bool failed = LLVMParseIRInContext2(context_, source_, &module_, &message);
#else
    const bool failed =
        LLVMParseIRInContext(context_, std::exchange(source_, nullptr), &module_, &message);
#endif
    return Succeeded(failed, message);
  }

  bool Verify() {
    char* message = nullptr;
    const bool failed = LLVMVerifyModule(module_, LLVMReturnStatusAction, &message);
    return Succeeded(failed, message);
  }

  // For the module's own target, or this machine's if it names none.
  bool CreateMachine(Machine& machine) {
    if (!*LLVMGetTarget(module_)) {
      LLVMSetTarget(module_, Take(LLVMGetDefaultTargetTriple()).c_str());
    }
    if (machine) return true;
    const char* triple = LLVMGetTarget(module_);
    LLVMTargetRef target = nullptr;
    char* message = nullptr;
    if (LLVMGetTargetFromTriple(triple, &target, &message)) return Succeeded(true, message);
    machine.reset(LLVMCreateTargetMachine(target, triple, "", "", LLVMCodeGenLevelDefault,
                                          LLVMRelocPIC, LLVMCodeModelDefault));
    return true;
  }

  bool GenerateCode(const Machine& machine) {
    char* message = nullptr;
    const bool failed = LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module_, LLVMObjectFile,
                                                            &message, &object_);
    return Succeeded(failed, message);
  }

  size_t object_size() const { return LLVMGetBufferSize(object_); }
  const char* error() const { return error_.c_str(); }

 private:
  // Without a handler, an error such as bad inline assembly would end the process.
  static void KeepError(LLVMDiagnosticInfoRef info, void* error) {
    if (LLVMGetDiagInfoSeverity(info) != LLVMDSError) return;
    *static_cast<std::string*>(error) += Take(LLVMGetDiagInfoDescription(info));
  }

  bool Succeeded(bool failed, char* message) {
    error_ += Take(message);
    return !failed && error_.empty();
  }

  LLVMContextRef context_ = LLVMContextCreate();
  LLVMMemoryBufferRef source_;
  LLVMModuleRef module_ = nullptr;
  LLVMMemoryBufferRef object_ = nullptr;
  std::string error_;
};

// Times `stage` on a fresh compilation each iteration, which `prepare` gets ready for it. A first
// round outside the loop finds errors, and pays for what LLVM sets up once in a process.
template <typename Prepare, typename Stage>
std::unique_ptr<Compilation> TimeOnFresh(benchmark::State& state, const optbench::Input& input,
                                         Prepare prepare, Stage stage) {
  auto compilation = std::make_unique<Compilation>(input);
  if (!prepare(*compilation) || !stage(*compilation)) {
    state.SkipWithError(compilation->error());
    return nullptr;
  }
  for ([[maybe_unused]] auto _ : state) {
    state.PauseTiming();
    compilation = std::make_unique<Compilation>(input);
    prepare(*compilation);
    state.ResumeTiming();
    stage(*compilation);
  }
  return compilation;
}

void ParseIR(benchmark::State& state, const optbench::Input& input) {
  TimeOnFresh(
      state, input, [](Compilation&) { return true; }, [](Compilation& it) { return it.Parse(); });
}

void VerifyIR(benchmark::State& state, const optbench::Input& input) {
  Compilation compilation(input);
  if (!compilation.Parse() || !compilation.Verify()) {
    return state.SkipWithError(compilation.error());
  }
  for ([[maybe_unused]] auto _ : state) compilation.Verify();
}

void GenerateCode(benchmark::State& state, const optbench::Input& input) {
  Machine machine(nullptr, LLVMDisposeTargetMachine);
  const auto last = TimeOnFresh(
      state, input,
      [&](Compilation& it) { return it.Parse() && it.Verify() && it.CreateMachine(machine); },
      [&](Compilation& it) { return it.GenerateCode(machine); });
  if (last) state.counters["object_bytes"] = static_cast<double>(last->object_size());
}

OPTBENCH_BENCHMARK_INPUTS_ENDING_IN(".ll", ParseIR);
OPTBENCH_BENCHMARK_INPUTS_ENDING_IN(".bc", ParseIR);
OPTBENCH_BENCHMARK_INPUTS_ENDING_IN(".ll", VerifyIR);
OPTBENCH_BENCHMARK_INPUTS_ENDING_IN(".bc", VerifyIR);
OPTBENCH_BENCHMARK_INPUTS_ENDING_IN(".ll", GenerateCode);
OPTBENCH_BENCHMARK_INPUTS_ENDING_IN(".bc", GenerateCode);

}  // namespace

bool StartLlvm(int argc, char** argv) {
  LLVMInitializeAllTargetInfos();
  LLVMInitializeAllTargets();
  LLVMInitializeAllTargetMCs();
  LLVMInitializeAllAsmPrinters();
  LLVMInitializeAllAsmParsers();

  std::vector<const char*> words{argv[0], CORPUS_LLVM_OPTIONS};
  words.insert(words.end(), argv + 1, argv + argc);
  std::string options;
  for (size_t i = 1; i < words.size(); ++i) options.append(i > 1 ? " " : "").append(words[i]);
#if LLVM_VERSION_MAJOR >= 17
  // The upgrade would run the verifier inside the parser, and abort on a broken module.
  words.push_back("-disable-auto-upgrade-debug-info");
#endif
  benchmark::AddCustomContext("llvm_version", LLVM_VERSION_STRING);
  benchmark::AddCustomContext("llvm_options", options);
  // The C API's parser would drop a bad option in silence.
  return llvm::cl::ParseCommandLineOptions(static_cast<int>(words.size()), words.data(), "",
                                           &llvm::errs());
}

}  // namespace corpus
