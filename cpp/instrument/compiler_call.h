#pragma once

#include <string>

#include "instrument/invocation.h"

namespace optbench {

// Thrown when the compiler failed. It has already said why.
struct CompilerFailed {};

void Call(const Words& command, const std::string& stdout_path = "");

// Like Call, with eviction decisions coming from the advisor server of the running optbench.
// `output` is the name under which the server counts them.
void CallAdvised(const Invocation& call, const std::string& output,
                 const std::string& stdout_path = "");

// Backend options reach a link only as linker options.
Words ForLinker(const Words& flags);

}  // namespace optbench
