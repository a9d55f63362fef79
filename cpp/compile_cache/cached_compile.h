// A compile in two steps, from source to optimised bitcode and from that to the object, each of
// which is kept in the cache. Variants that differ only in the back end share the first.
#pragma once

#include <functional>

#include "command/invocation.h"
#include "compile_cache/runner.h"
#include "compile_cache/step_cache.h"

namespace optbench {

struct CacheSettings {
  std::string compiler;   // The file that `toolchain` is a hash of.
  std::string toolchain;  // Changes with the compiler, its libraries and the launcher.
  std::string build;      // The real path of the build's folder.
};

// The cache that the environment names. Without one, it keeps nothing.
Cache CacheOf(const CacheSettings& settings);

struct BackEnd {
  Words flags;  // For the call that generates code.
  // Makes the object of that call's output. The call may have bitcode in place of the source.
  std::function<void(Runner&, const Invocation&)> finish;
  bool instrument = false, served = false;
  // Gets the optimised bitcode before code is generated from it, perhaps twice.
  std::function<void(const std::string&)> read_bitcode = [](const std::string&) {};
  bool needs_bitcode = false;  // Then there are two steps even without a cache.
};

// Whether the bitcode depends on the replies of an advisor, if one is served.
bool AsksInliner(const Invocation& call);

// False unless it has left all that a full compile would. The caller then makes one.
bool CompileThroughCache(const Invocation& call, const CacheSettings& settings,
                         const BackEnd& back_end);
// The same for a compile under LTO, which has only the first step.
bool CompileForLtoThroughCache(const Invocation& call, const CacheSettings& settings, bool served);

}  // namespace optbench
