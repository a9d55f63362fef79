// A module as the code generator got it, with the real build's target options.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

namespace optbench {

// A line of JSON, and then bitcode.
std::string WriteSnapshot(const llvm::Module& module, const llvm::TargetMachine& machine);

struct Snapshot {
  explicit Snapshot(llvm::StringRef written);

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
  std::unique_ptr<llvm::TargetMachine> machine;
};

}  // namespace optbench
