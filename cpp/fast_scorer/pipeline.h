// LLVM's own code generator, for one function at a time.
#pragma once

#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/IR/LegacyPassManager.h>

#include <functional>

#include "fast_scorer/snapshot.h"

namespace optbench {

using Visitor = std::function<void(llvm::MachineFunction&)>;

class CodeGenerator {
 public:
  // Runs the passes that work on the whole module.
  explicit CodeGenerator(llvm::StringRef snapshot);

  // Takes a function, by its number in the snapshot, as far as its finished instructions. The
  // visitors may run other functions. Nothing is freed, since the process ends soon after.
  void Run(size_t function, const Visitor& before_allocation, const Visitor& when_finished);

 private:
  Snapshot snapshot_;
  std::vector<llvm::Function*> functions_;
  std::unique_ptr<llvm::legacy::PassManager> module_passes_;
  int allocators_ = 0;  // x86 allocates its tile registers first, in a run of their own.
};

}  // namespace optbench
