// optbench-launcher --as-compiler SETTINGS.json COMPILER ARGUMENTS...
//
// Stands in for the compiler, as CC, in a build that optbench knows nothing of. It leaves the
// build's questions and probes to the compiler, and calls the launcher for each step of any other
// command. A command succeeds or fails as it would by hand, since any may be a feature test.
#pragma once

#include "command/invocation.h"

namespace optbench {

// If it is set, the launcher leaves a command's -Werror in force.
constexpr char kStrictVariable[] = "OPTBENCH_STRICT";

// Whether it succeeded.
bool ActAsCompiler(const std::string& settings_file, Invocation call);

}  // namespace optbench
