// Digests of the IR from which code is generated. Two programs with the same IR compute the same,
// whatever the back end does, and so hand the same to their libraries.
#pragma once

#include "command/invocation.h"
#include "compile_cache/runner.h"

namespace optbench {

// Has LTO's back end put its IR into the assembly.
inline const Words kEmbedIr = {"-mllvm", "-lto-embed-bitcode=optimized"};

// With a mark in place of `build`, the path of the build's folder.
std::string WithoutFolder(std::string_view text, const std::string& build);

// It leaves out what cannot change the computation: metadata, such as debug information and the
// compiler's version, the names of local values, and the path of `build`. These functions give
// nothing where the IR cannot be had, or does not say what the code is.
std::string DigestOfBitcode(std::string_view bitcode, const std::string& build);

// Takes what kEmbedIr has added out of that file again.
std::string DigestOfEmbeddedIr(const std::string& assembly, const std::string& build);

// Repeats a compile as far as the bitcode.
std::string DigestOfCompile(Runner& runner, const Invocation& call, const std::string& build);

}  // namespace optbench
