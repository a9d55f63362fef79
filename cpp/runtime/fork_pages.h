// A fork must fault in its parent's pages again, which a test in a process of its own need not.
#pragma once

namespace optbench::runtime {

// False if they would have to be taken over, and are too many to have twice.
bool CanAffordFork();

// Takes those faults now, if what is measured would show them. The fork must have one thread.
void TakeOverPages();

}  // namespace optbench::runtime
