// A build may hold a checkout of its variant's sources, which compiler_opt/suites/checkouts.py
// makes.
#pragma once

#include "command/invocation.h"

namespace optbench {

// Names the checkout's files from the build's folder, if the compile runs there. Every build then
// has the same command, so that the cache and a profile find an unchanged file again.
Invocation WithRelativeCheckout(const Invocation& call, const std::string& build);

// A profile knows a static function by that relative name. These flags make clang use it in a
// compile that runs elsewhere, as an external project's does.
Words FlagsForProfiledCheckout(const Invocation& call, const std::string& build);

}  // namespace optbench
