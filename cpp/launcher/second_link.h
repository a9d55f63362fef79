// lld cannot stop in the middle of LTO and go on later. So it runs twice: once for the code, and
// again with objects in place of every bitcode file that it used.
#pragma once

#include <filesystem>

#include "command/invocation.h"

namespace optbench {

// What lld has said of the first link, a line each.
struct FirstLink {
  Words linked;   // Its inputs.
  Words reasons;  // Why it took each member of an archive.

  // Has lld leave its code and its reasons in `folder`. Its output must go to `linked` there.
  static Words Options(const std::filesystem::path& folder);
  static FirstLink Read(const std::filesystem::path& folder);
  // The files of that code, one for each module.
  static Words Modules(const std::filesystem::path& folder);

  Words BitcodeFiles() const;
  // The linker's options for the second link of `call`, which write files to `folder`. The objects
  // must go before all other inputs, since they hold only the definitions that won.
  Words OptionsFor(const Words& objects, const Invocation& call,
                   const std::filesystem::path& folder) const;
};

// Whether the file is bitcode, or an archive with some.
bool HoldsBitcode(const std::string& file);

// As the compiler passes them on.
Words ToLinker(const Words& options);

}  // namespace optbench
