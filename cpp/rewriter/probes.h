// The instructions that count a block, for each architecture.
#pragma once

#include <string>

#include "rewriter/assembly.h"

namespace optbench {

// Increments `counter`, at the thread's own distance (see runtime/lanes.h), just before `line`.
std::string Probe(Dialect dialect, const std::string& counter, bool flags_live, const Line& line);

// One copy survives in each module. Its constructor tells the runtime, if there is one, that a
// module was loaded. Without the runtime it calls prctl (see session/tasks.h), and runs as usual.
std::string ModuleSupport(Dialect dialect);

constexpr size_t kAArch64ProbeSize = 36;

}  // namespace optbench
