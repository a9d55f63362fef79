// What a block does beyond its instructions: whom it calls, and which of them spill or reload.
#pragma once

#include "instrument/blocks.h"

namespace optbench {

// Sets each block's callee, and each step's spill and reload.
void Mark(const Assembly& assembly, Function& function);

}  // namespace optbench
