#pragma once

#include <vector>

namespace optbench {

// Whether another hardware thread is working on this CPU's core just now. A VM is not told, so
// this times independent additions, which share the core's width, against a chain of them.
bool SiblingIsBusy(const std::vector<int>& cpus);

}  // namespace optbench
