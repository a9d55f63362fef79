#include "fast_scorer/pipeline.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/PassInfo.h>
#include <llvm/Support/BuryPointer.h>
#include <llvm/Target/TargetLoweringObjectFile.h>
#if LLVM_VERSION_MAJOR >= 22
#include <llvm/Analysis/RuntimeLibcallInfo.h>
#endif

namespace optbench {
namespace {

constexpr llvm::StringLiteral kAllocator = "greedy";
constexpr llvm::StringLiteral kFirstNeedless = "funclet-layout";  // The instructions are final.

class VisitorPass : public llvm::MachineFunctionPass {
 public:
  VisitorPass(char& id, Visitor visit) : MachineFunctionPass(id), visit_(std::move(visit)) {}

  llvm::StringRef getPassName() const override { return "optbench's visitor"; }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    visit_(function);
    return false;
  }

 private:
  Visitor visit_;
};

// Hands each pass of the target's pipeline to a function, which then owns it.
class PassReceiver : public llvm::legacy::PassManagerBase {
 public:
  explicit PassReceiver(std::function<void(llvm::Pass*)> receive) : receive_(std::move(receive)) {}
  void add(llvm::Pass* pass) override { receive_(pass); }

 private:
  std::function<void(llvm::Pass*)> receive_;
};

llvm::MachineModuleInfo& ListPasses(llvm::TargetMachine& machine, PassReceiver passes) {
  const llvm::Triple& triple = machine.getTargetTriple();
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(new llvm::TargetLibraryInfoWrapperPass(triple));
#if LLVM_VERSION_MAJOR >= 22
  passes.add(new llvm::RuntimeLibraryInfoWrapper(triple, machine.Options.ExceptionModel,
                                                 machine.Options.FloatABIType));
#endif
#if LLVM_VERSION_MAJOR >= 20
  llvm::TargetMachine& generator = machine;
#else
  auto& generator = static_cast<llvm::LLVMTargetMachine&>(machine);
#endif
  llvm::TargetPassConfig* config = generator.createPassConfig(passes);
  auto* information = new llvm::MachineModuleInfoWrapperPass(&generator);
  config->setDisableVerify(true);
  passes.add(config);
  passes.add(information);
  config->addISelPasses();
  config->addMachinePasses();
  config->setInitialized();
  return information->getMMI();
}

llvm::StringRef NameOf(const llvm::Pass& pass) {
  const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass.getPassID());
  return info ? info->getPassArgument() : "";
}

}  // namespace

CodeGenerator::CodeGenerator(llvm::StringRef snapshot)
    : snapshot_(snapshot), module_passes_(std::make_unique<llvm::legacy::PassManager>()) {
  for (llvm::Function& each : *snapshot_.module) functions_.push_back(&each);
  bool is_leading = true;
  const auto receive = [&](llvm::Pass* pass) {
    allocators_ += NameOf(*pass) == kAllocator;
    is_leading &= pass->getPassKind() == llvm::PT_Module;
    is_leading ? module_passes_->add(pass) : delete pass;
  };
  llvm::TargetMachine& machine = *snapshot_.machine;
  llvm::MachineModuleInfo& information = ListPasses(machine, PassReceiver(receive));
  machine.getObjFileLowering()->Initialize(information.getContext(), machine);
  module_passes_->run(*snapshot_.module);
}

void CodeGenerator::Run(size_t function, const Visitor& before_allocation,
                        const Visitor& when_finished) {
  static char before_id = 0, finished_id = 0;
  auto passes = std::make_unique<llvm::legacy::FunctionPassManager>(snapshot_.module.get());
  int allocators = 0;
  bool is_over = false;
  const auto receive = [&](llvm::Pass* pass) {
    is_over |= NameOf(*pass) == kFirstNeedless;
    if (is_over || (pass->getPassKind() == llvm::PT_Module && !pass->getAsImmutablePass())) {
      delete pass;
      return;
    }
    if (NameOf(*pass) == kAllocator && ++allocators == allocators_) {
      passes->add(new VisitorPass(before_id, before_allocation));
    }
    passes->add(pass);
  };
  ListPasses(*snapshot_.machine, PassReceiver(receive));
  if (!allocators) llvm::report_fatal_error("the register allocator is not the greedy one", false);
  passes->add(new VisitorPass(finished_id, when_finished));
  passes->doInitialization();
  passes->run(*functions_.at(function));
  llvm::BuryPointer(std::move(passes));
}

}  // namespace optbench
