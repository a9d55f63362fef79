// How often each part of one function ran in each case, and so what its finished code counts.
#pragma once

#include <llvm/IR/DebugInfoMetadata.h>

#include "fast_scorer/prices.h"
#include "fast_scorer/sites.h"

namespace optbench {

using SiteCounts = std::vector<double>;  // It may lack the zeros at its end.

class Profile {
 public:
  // Just before register allocation. It tags branches and calls, to know them again.
  Profile(llvm::MachineFunction& function, const std::vector<SiteCounts>& cases);

  // Once the code is finished. Gives the counts of each case.
  std::vector<Counts> Price(llvm::MachineFunction& function, const GotSymbols& got) const;

 private:
  struct Case {
    std::vector<Outcomes> outcomes;               // By block.
    std::vector<std::pair<int, double>> surplus;  // What no branch accounts for, by site.
  };
  struct Slot {
    size_t table, index;
  };

  Case Describe(SiteCounts counts) const;
  void Tag(llvm::MachineInstr& instruction, int site) const;
  int TagOf(const llvm::MachineInstr& instruction) const;
  const llvm::MachineBasicBlock* FindStart(const llvm::MachineFunction& function, int site) const;
  std::vector<const llvm::MachineInstr*> FindCalls(const llvm::MachineFunction& function) const;

  Graph graph_;
  std::vector<Site> sites_;
  std::vector<int> blocks_;               // Each site's block, by the number that it had then.
  std::vector<llvm::StringRef> callees_;  // By site.
  // Later passes may replace any block that is in a jump table, but none of the pinned ones.
  llvm::DenseMap<const llvm::MachineBasicBlock*, Slot> slots_;
  llvm::DenseSet<const llvm::MachineBasicBlock*> pinned_;
  llvm::DISubprogram* tag_scope_;
  std::vector<Case> cases_;
};

}  // namespace optbench
