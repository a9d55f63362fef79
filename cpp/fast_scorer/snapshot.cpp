#include "fast_scorer/snapshot.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/JSON.h>

// The options that can change instructions, and that a function's attributes do not replace.
#define OPTBENCH_TARGET_OPTIONS(EACH) \
  EACH(AllowFPOpFusion)               \
  EACH(DebuggerTuning)                \
  EACH(EmitCallSiteInfo)              \
  EACH(EmulatedTLS)                   \
  EACH(EnableTLSDESC)                 \
  EACH(ExceptionModel)                \
  EACH(FloatABIType)                  \
  EACH(GuaranteedTailCallOpt)         \
  EACH(NoTrapAfterNoreturn)           \
  EACH(ThreadModel)                   \
  EACH(TrapUnreachable)

namespace optbench {

std::string WriteSnapshot(const llvm::Module& module, const llvm::TargetMachine& machine) {
  llvm::json::Object settings{{"cpu", machine.getTargetCPU()},
                              {"features", machine.getTargetFeatureString()},
                              {"relocation", static_cast<int>(machine.getRelocationModel())},
                              {"code_model", static_cast<int>(machine.getCodeModel())},
                              {"level", static_cast<int>(machine.getOptLevel())}};
#define OPTBENCH_WRITE(name) settings[#name] = static_cast<int>(machine.Options.name);
  OPTBENCH_TARGET_OPTIONS(OPTBENCH_WRITE)
  std::string written;
  llvm::raw_string_ostream stream(written);
  stream << llvm::json::Value(std::move(settings)) << "\n";
  // The order of a value's uses changes the code.
  llvm::WriteBitcodeToFile(module, stream, /*ShouldPreserveUseListOrder=*/true);
  return written;
}

Snapshot::Snapshot(llvm::StringRef written) {
  const llvm::ExitOnError check;
  const auto [line, bitcode] = written.split('\n');
  context.setDiscardValueNames(true);
  module = check(llvm::parseBitcodeFile({bitcode, "snapshot"}, context));

  const llvm::json::Value parsed = check(llvm::json::parse(line));
  const llvm::json::Object& settings = *parsed.getAsObject();
  const auto number = [&](llvm::StringRef key) { return settings.getInteger(key).value_or(0); };
  const auto text = [&](llvm::StringRef key) { return settings.getString(key).value_or(""); };
  llvm::TargetOptions options;
#define OPTBENCH_READ(name) options.name = static_cast<decltype(options.name)>(number(#name));
  OPTBENCH_TARGET_OPTIONS(OPTBENCH_READ)
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(module->getTargetTriple(), error);
  if (!target) llvm::report_fatal_error(error.c_str(), false);
  machine.reset(
      target->createTargetMachine(module->getTargetTriple(), text("cpu"), text("features"), options,
                                  static_cast<llvm::Reloc::Model>(number("relocation")),
                                  static_cast<llvm::CodeModel::Model>(number("code_model")),
                                  static_cast<llvm::CodeGenOptLevel>(number("level"))));
}

}  // namespace optbench
