// Which of clang's options belong to which stage of a compile. A `job` is a command for clang -cc1.
#pragma once

#include "command/invocation.h"

namespace optbench {

// Whether a stop at bitcode would change what it leaves. Under LTO it must stop there itself.
bool NeedsOneStep(const Words& job, bool under_lto);
bool HoldsDirectory(const Words& job);

bool IsForBackEnd(const Argument& argument);
Invocation WithoutBackEndOptions(const Invocation& call);
// The rest of the call, with this file of bitcode for its source.
Invocation FromBitcode(const Invocation& call, const std::string& bitcode);
// Whether it only generates code, as those calls do.
bool IsFromBitcode(const Invocation& call);

}  // namespace optbench
