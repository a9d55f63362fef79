#include "fast_scorer/prices.h"

#include <llvm/CodeGen/PseudoSourceValue.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

#include "fast_scorer/sites.h"

namespace optbench {
namespace {

bool HasSize(const std::optional<llvm::LocationSize>& size) {
  return size && (!size->hasValue() || size->getValue() != 0);
}

bool IsRelaxed(const llvm::MachineInstr& instruction, const llvm::TargetInstrInfo& target,
               const GotSymbols& got) {
  const llvm::PseudoSourceValue* source = instruction.memoperands()[0]->getPseudoValue();
  return source && source->isGOT() && target.getName(instruction.getOpcode()) == "MOV64rm" &&
         !got.contains(SymbolOf(instruction));
}

Counts PriceOf(const llvm::MachineInstr& instruction, const llvm::TargetInstrInfo& target,
               const GotSymbols& got) {
  const llvm::MCInstrDesc& kind = instruction.getDesc();
  Counts price;
  price.instructions = 1;
  // A tail call is both a call and a return to LLVM, and only a jump to the CPU.
  price.loads = kind.mayLoad() + (kind.isReturn() && !kind.isCall());
  price.stores = kind.mayStore() + (kind.isCall() && !kind.isReturn());
  price.branches = kind.isBranch() || kind.isCall() || kind.isReturn();
  if (instruction.memoperands_empty()) return price;
  if (IsRelaxed(instruction, target, got)) price.loads = 0;

  // These give the assembly its comments, which are what the exact engine goes by.
  const bool reloads = HasSize(instruction.getRestoreSize(&target)) ||
                       HasSize(instruction.getFoldedRestoreSize(&target));
  const bool spills = !reloads && (HasSize(instruction.getSpillSize(&target)) ||
                                   HasSize(instruction.getFoldedSpillSize(&target)));
  const bool updates = (reloads || spills) && kind.mayLoad() && kind.mayStore() &&
                       !target.getName(instruction.getOpcode()).starts_with("PUSH");
  price.spills = spills || updates;
  price.reloads = reloads || updates;
  return price;
}

}  // namespace

void Counts::Add(const Counts& other, double times) {
  instructions += other.instructions * times;
  loads += other.loads * times;
  stores += other.stores * times;
  branches += other.branches * times;
  spills += other.spills * times;
  reloads += other.reloads * times;
}

Counts PriceFrom(const llvm::MachineBasicBlock& block,
                 llvm::MachineBasicBlock::const_iterator start, const GotSymbols& got) {
  const llvm::TargetInstrInfo& target = *block.getParent()->getSubtarget().getInstrInfo();
  Counts total;
  for (const llvm::MachineInstr& each : llvm::make_range(start, block.end())) {
    if (!each.isMetaInstruction()) total.Add(PriceOf(each, target, got), 1);
    if (each.isTerminator() && (each.isBranch() || each.isCall())) break;
  }
  return total;
}

Counts PriceOfLaterJumps(const llvm::MachineBasicBlock& block, int condition,
                         const Outcomes& outcomes) {
  const auto [holds, fails] = outcomes;
  const auto last = block.getLastNonDebugInstr();
  // Parity means a NaN, which is taken never to come.
  const double second = condition == kUnequalOrParity    ? fails
                        : condition == kEqualAndNoParity ? holds
                                                         : 0;
  const bool ends_with_jump = last->isUnconditionalBranch() && condition != kEqualAndNoParity;
  const double jumps = second + (ends_with_jump ? fails : 0);
  return {.instructions = jumps, .branches = jumps};
}

}  // namespace optbench
