#pragma once

#include <string>

#include "command/invocation.h"
#include "compile_cache/runner.h"

namespace optbench {

// Runs a compile or link that may ask an advisor. If `served`, its decisions come from the
// advisor server of the running optbench, which counts them under the name `output`, and `runner`
// must be killable.
void Generate(Runner& runner, const Invocation& call, const std::string& output, bool served);

// Whether the server's replies are those in OUTPUT.two-steps/transcript, which Generate leaves if
// that folder exists.
bool AdvisorAgrees(const std::string& output);

// Backend options reach a link only as linker options.
Words ForLinker(const Words& flags);

}  // namespace optbench
