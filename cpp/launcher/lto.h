// Links under LTO. Where it can, the launcher generates each module's code itself (lto_modules.h).
// Otherwise the linker does.
#pragma once

#include <filesystem>
#include <optional>

#include "compile_cache/cached_compile.h"

namespace optbench {

struct LtoSettings {
  bool instrument = false;
  bool served = false;  // Whether decisions come from the advisor server.
  std::string lld, nm;  // The compiler's own.
  CacheSettings cache;
};

// lld compiles bitcode even without -flto.
bool LinksBitcode(const Invocation& call);

// Under LTO the linker is lld. If the project links with another, this has lld keep linker sets and
// take version scripts as GNU's linkers do, and gives true.
bool SwitchToLld(Invocation& call);

// GNU's linkers have the functions in .ctors and .dtors run, and lld cannot.
void RefuseOldConstructors(const std::string& linked);

// Links `call` with the variant's `flags`, from the objects that `compile` makes in `folder` of
// each module. Gives the words with which another link takes those in place of the bitcode. Does
// nothing and gives nothing if only the linker can make the code.
std::optional<Words> LinkFromBackEnds(const Invocation& call, const Words& flags,
                                      const LtoSettings& settings,
                                      const std::filesystem::path& folder,
                                      const std::function<void(const Invocation&)>& compile);

// An ordinary link, which leaves the code that it generates in `folder`. Gives such words too.
Words LinkKeepingObjects(Invocation call, bool served, const std::filesystem::path& folder);

// Has the linker stop at assembly, adds counters to that, and links again.
void LinkWithCounters(const Invocation& call, const LtoSettings& settings);

}  // namespace optbench
