// Loaded into clang or lld, this has a build tell the fast scorer all that it needs.
//
// Each object gets its module's snapshot, and a mark at each site, for the exact engine to count.
// compiler_opt/tuning/fast/marks.py reads both.
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/RegAllocRegistry.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/LegacyPassManagers.h>
#include <llvm/Support/Base64.h>
#include <llvm/Support/xxhash.h>
#if __has_include(<llvm/Plugins/PassPlugin.h>)
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

#include "fast_scorer/sites.h"
#include "fast_scorer/snapshot.h"

namespace optbench {
namespace {

// Code that runs `mark` only if the condition fails.
std::string UnlessHolds(int condition, const std::string& mark) {
  constexpr const char* kNames[] = {"o", "no", "b", "ae", "e", "ne", "be", "a",
                                    "s", "ns", "p", "np", "l", "ge", "le", "g"};
  const std::string past = " .Lholds${:uid}\n";
  const std::string jumps = condition == kUnequalOrParity ? "jne" + past + "jp" + past
                            : condition == kEqualAndNoParity
                                ? "jne .Lfails${:uid}\njnp" + past + ".Lfails${:uid}:\n"
                                : std::string("j") + kNames[condition] + past;
  return jumps + mark + ".Lholds${:uid}:";
}

class Marker : public llvm::MachineFunctionPass {
 public:
  Marker() : MachineFunctionPass(id_) {}

  llvm::StringRef getPassName() const override { return "optbench's marks"; }

  // Standing in for the allocator is the one public way into the pipeline. So the real one is put
  // back, just before this pass.
  void preparePassManager(llvm::PMStack& stack) override {
    llvm::PMTopLevelManager& manager = *stack.top()->getTopLevelManager();
    config_ =
        static_cast<llvm::TargetPassConfig*>(manager.findAnalysisPass(&llvm::TargetPassConfig::ID));
    manager.schedulePass(config_->getOptimizeRegAlloc() ? llvm::createGreedyRegisterAllocator()
                                                        : llvm::createFastRegisterAllocator());
  }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  // No pass has run yet.
  bool doInitialization(llvm::Module& module) override {
    if (!config_->getOptimizeRegAlloc()) return false;
    const std::string snapshot = WriteSnapshot(module, config_->getTM<llvm::TargetMachine>());
    module_ = llvm::xxh3_64bits(snapshot) >> 34;
    for (const auto& [number, each] : llvm::enumerate(module)) numbers_[&each] = number;
    module.appendModuleInlineAsm(".pushsection .optbench_snapshots,\"\",@progbits\n.asciz \"" +
                                 std::to_string(module_) + " " + llvm::encodeBase64(snapshot) +
                                 "\"\n.popsection");
    return true;
  }

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    const auto number = numbers_.find(&function.getFunction());
    if (number == numbers_.end() || function.getFunction().hasOptNone()) return false;
    const Graph graph = GraphOf(function);
    const std::string start = Nop(module_) + Nop(number->second);
    for (const auto& [index, site] : llvm::enumerate(SitesOf(function, graph))) {
      llvm::MachineBasicBlock& block = *site.block;
      std::string code = start + Nop(index);
      auto at = block.SkipPHIsLabelsAndDebug(block.begin());
      if (site.kind == Site::kAfterCall) {
        at = std::next(llvm::MachineBasicBlock::iterator(site.call));
      } else if (site.kind == Site::kConditionFails) {
        at = block.getFirstTerminator();
        code = UnlessHolds(graph[block.getNumber()].condition, code);
      }
      const llvm::TargetInstrInfo& target = *function.getSubtarget().getInstrInfo();
      const llvm::MachineInstrBuilder mark =
          llvm::BuildMI(block, at, llvm::DebugLoc(), target.get(llvm::TargetOpcode::INLINEASM))
              .addExternalSymbol(function.createExternalSymbolName(code))
              .addImm(llvm::InlineAsm::Extra_HasSideEffects);
      if (site.kind != Site::kConditionFails) continue;
      // It reads the flags, and a scheduler must know that to keep it after the comparison.
      for (const llvm::MCPhysReg flags : at->getDesc().implicit_uses()) {
        mark.add(llvm::MachineOperand::CreateReg(flags, /*isDef=*/false, /*isImp=*/true));
      }
    }
    return true;
  }

 private:
  // It holds a number below 2^30. As a negative one far from zero, that always takes four bytes.
  static std::string Nop(size_t number) {
    return "nopl " + std::to_string(static_cast<int64_t>(number) - (int64_t{1} << 31)) +
           "(%r15,%r15,8)\n";
  }

  static inline char id_ = 0;
  llvm::TargetPassConfig* config_ = nullptr;
  size_t module_ = 0;
  llvm::DenseMap<const llvm::Function*, size_t> numbers_;
};

}  // namespace
}  // namespace optbench

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  llvm::RegisterRegAlloc::setDefault([]() -> llvm::FunctionPass* { return new optbench::Marker; });
  llvm::PassPluginLibraryInfo plugin{};
  plugin.APIVersion = LLVM_PLUGIN_API_VERSION;
  plugin.PluginName = "optbench";
  plugin.PluginVersion = "";
  plugin.RegisterPassBuilderCallbacks = [](llvm::PassBuilder&) {};
  return plugin;
}
