// A machine function's graph, and the places in it whose executions are counted.
#pragma once

#include <llvm/CodeGen/MachineFunction.h>

#include "fast_scorer/flow.h"

namespace optbench {

// After x86's sixteen conditions, LLVM has two that take two jumps each.
constexpr int kUnequalOrParity = 16, kEqualAndNoParity = 17;

// By block number. One more node stands for where conditional tail calls go.
Graph GraphOf(llvm::MachineFunction& function);

// The function or variable that an instruction names, if any.
llvm::StringRef SymbolOf(const llvm::MachineInstr& instruction);

struct Site {
  enum Kind { kStart, kAfterCall, kConditionFails } kind;
  llvm::MachineBasicBlock* block;
  llvm::MachineInstr* call = nullptr;
};

// The same list just before and just after register allocation, whatever the allocator decides.
std::vector<Site> SitesOf(llvm::MachineFunction& function, const Graph& graph);

}  // namespace optbench
