// What one execution of machine code adds to the exact engine's counters.
#pragma once

#include <llvm/CodeGen/MachineBasicBlock.h>

#include "fast_scorer/flow.h"

namespace optbench {

// In the order of COUNTERS in compiler_opt/tuning/fast/server.py.
struct Counts {
  double instructions = 0, loads = 0, stores = 0, branches = 0, spills = 0, reloads = 0;

  void Add(const Counts& other, double times);
};

// Of the instructions from `start` to the block's end, or to its first conditional branch.
Counts PriceFrom(const llvm::MachineBasicBlock& block,
                 llvm::MachineBasicBlock::const_iterator start);

// Of the jumps after that branch, in all of its executions.
Counts PriceOfLaterJumps(const llvm::MachineBasicBlock& block, int condition,
                         const Outcomes& outcomes);

}  // namespace optbench
