// Carries the digests of ir_digest.h from objects to the modules that are linked from them.
//
// Each object gets a note, in a section that is not loaded. The linker joins those of the objects
// that it takes. After the link they are replaced by one note, which also stands for the code
// without counters. compiler_opt/engines/ir_digest.py reads that.
#pragma once

#include "command/invocation.h"

namespace optbench {

// Does nothing for an empty digest. A link with that object then gets none.
void NoteDigest(const std::string& object, const std::string& digest);

// Runs `command`, which makes the link `call`. `build` is the path of the build's folder.
void LinkWithDigest(const Invocation& call, Words command, const std::string& build);

}  // namespace optbench
