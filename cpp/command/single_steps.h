// Turns any compiler command into those that the launcher takes: one source, or one link, each.
#pragma once

#include <filesystem>

#include "command/invocation.h"

namespace optbench {

// False for a question, and for a command that stops at text or at a precompiled header.
bool MakesCode(const Invocation& call);

// Each names its output, and a link comes last. It takes its objects from our folder `objects`, so
// that it can be repeated after the build has deleted or replaced its own.
std::vector<Invocation> SingleSteps(const Invocation& call, const std::filesystem::path& build,
                                    const std::filesystem::path& objects);

}  // namespace optbench
