// Adds counters to the code that the linker generates from bitcode.
//
// lld can stop at assembly, but cannot go on from there. So it runs twice: once for the assembly,
// and again with the objects made from that in place of every bitcode file that it used.
#pragma once

#include <filesystem>

#include "command/invocation.h"

namespace optbench {

// lld compiles bitcode even without -flto.
bool LinksBitcode(const Invocation& call);

// Under LTO the linker is lld. If the project links with another, this has lld keep linker sets and
// take version scripts as GNU's linkers do, and gives true.
bool SwitchToLld(Invocation& call);

// GNU's linkers have the functions in .ctors and .dtors run, and lld cannot.
void RefuseOldConstructors(const std::string& linked);

// An ordinary link, which leaves the code that it generates in `folder`. Gives the words with which
// another link takes that in place of the bitcode.
Words LinkKeepingObjects(Invocation call, bool served, const std::filesystem::path& folder);

// `served` says whether eviction decisions come from the advisor server. `nm` is llvm-nm,
// and `build` the path of the build's folder.
void LinkWithCounters(const Invocation& call, bool served, const std::string& nm,
                      const std::string& build);

}  // namespace optbench
