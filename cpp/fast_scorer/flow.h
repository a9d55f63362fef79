// Carries a function's counts from before register allocation to its finished code.
//
// The allocator changes no path through a program, but later passes merge, copy and move blocks.
// So the two graphs are walked in step, from one conditional branch to the next.
#pragma once

#include <array>
#include <vector>

namespace optbench {

constexpr int kNone = -1;

// How a block ends. With neither `next` nor `condition`, it returns or jumps through a pointer.
struct Node {
  int next = kNone;
  int condition = kNone;                // Its opposite differs in the lowest bit.
  std::array<int, 2> to{kNone, kNone};  // If the condition holds, and if not.
  int origin = kNone;  // The block that had this branch before allocation, if that is known.
};
using Graph = std::vector<Node>;

using Outcomes = std::array<double, 2>;  // How often a condition held, and how often not.

// Executions that no branch accounts for, such as those of a function's entry. A call that does
// not come back is a source of a negative count.
struct Source {
  int before, after;  // The block in each graph.
  double count;
  bool at_start;  // Or else inside the block, which it then does not enter.
};

struct Flow {
  double entered = 0;
  Outcomes outcomes{};
};

// Gives the flow of each block of `after`. `outcomes` are those of `before`.
std::vector<Flow> Carry(const Graph& before, const std::vector<Outcomes>& outcomes,
                        const std::vector<Source>& sources, const Graph& after);

}  // namespace optbench
