#pragma once

#include "instrument/blocks.h"

namespace optbench {

// Sets each block's probe_line. On x86-64 that is the first point where `inc` destroys no flag that
// is read later, or its start, with flags_live, if there is none.
void PlaceProbes(const Assembly& assembly, std::vector<Function>& functions);

}  // namespace optbench
