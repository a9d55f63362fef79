// Adds counters to the code that GCC generates during a link, by standing in for its assembler.
#pragma once

#include "command/invocation.h"

namespace optbench {

constexpr char kAsAssembler[] = "--optbench-as";  // The launcher then gets the arguments of `as`.

// `settings` is the file of the launcher's.
void LinkWithGccCounters(Invocation call, const std::string& settings);

void ActAsAssembler(const Invocation& call);

}  // namespace optbench
