// From clang's assembly to an object with counters.
#pragma once

#include "command/invocation.h"
#include "compile_cache/runner.h"

namespace optbench {

// For the compile or link that writes the assembly.
Words FlagsForCounting(const Invocation& call);

// With the compiler and the target of `call`.
void Assemble(Runner& runner, const Invocation& call, const std::string& source,
              const std::string& object);

// Writes its working files beside `source`. `origin` names the code if it has to be refused.
void AssembleWithCounters(Runner& runner, const Invocation& call, const std::string& source,
                          const std::string& object, const std::string& origin);

}  // namespace optbench
