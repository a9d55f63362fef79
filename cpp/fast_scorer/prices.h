// What one execution of machine code adds to the exact engine's counters.
#pragma once

#include <llvm/ADT/StringSet.h>
#include <llvm/CodeGen/MachineBasicBlock.h>

#include "fast_scorer/flow.h"

namespace optbench {

// In the order of COUNTERS in compiler_opt/tuning/fast/server.py.
struct Counts {
  double instructions = 0, loads = 0, stores = 0, branches = 0, spills = 0, reloads = 0;

  void Add(const Counts& other, double times);
};

// The symbols that the linked program looks up in its GOT. The linker has put the address of any
// other into the instruction that would have loaded it.
using GotSymbols = llvm::StringSet<>;

// Of the instructions from `start` to the block's end, or to its first conditional branch.
Counts PriceFrom(const llvm::MachineBasicBlock& block,
                 llvm::MachineBasicBlock::const_iterator start, const GotSymbols& got);

// Of the jumps after that branch, in all of its executions.
Counts PriceOfLaterJumps(const llvm::MachineBasicBlock& block, int condition,
                         const Outcomes& outcomes);

}  // namespace optbench
