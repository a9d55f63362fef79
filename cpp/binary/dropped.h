#pragma once

#include <string>
#include <vector>

namespace optbench {

// The inline functions that were instrumented, but for which the linker or the loader takes a
// copy that was not. `modules` are an executable and its libraries, in the loader's order.
std::vector<std::string> DroppedFunctions(const std::vector<std::string>& modules);

}  // namespace optbench
