// Takes LTO apart just before code generation, so that each module's back end is a compile.
//
// lld optimises as it always does, and embeds each module's bitcode in the code that it makes of
// it. Unlike the files of --save-temps, that bitcode keeps the order of its use lists, on which
// register allocation depends. It is used only if clang makes the very same code of it, and a
// second link the same program. The bitcode and that verdict are kept in the cache.
#pragma once

#include <optional>

#include "compile_cache/cached_compile.h"
#include "launcher/second_link.h"

namespace optbench {

struct LtoModules {
  FirstLink first;
  Words bitcode;  // Of each module. Full LTO has one.
  Words flags;    // With these, clang generates code as the linker does.
};

// `call` is a link, without the options that only a back end reads. `lld` is the compiler's own.
// Gives nothing if only the linker can make its code, or if the link fails.
std::optional<LtoModules> OptimiseModules(const Invocation& call, const CacheSettings& settings,
                                          const std::string& lld);

// The compile of that file of bitcode, into an object beside it.
Invocation BackEndOf(const std::string& compiler, const Words& flags, const std::string& file);

}  // namespace optbench
