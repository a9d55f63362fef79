// Keeps track of which code the launcher made, for compiler_opt/suites/origins.py.
//
// Each object and linked file has a record under its ContentName, so that it is known
// after `mv`, `ar` or `strip`. A record holds notes, each ended by a NUL, and a link takes over
// those of its inputs:
//   past FILE       was compiled in this build, but not by the launcher;
//   rust FILE       holds Rust;
//   ready FILE      came with the sources, already compiled;
//   failed TEXT     the launcher said this, and the bare compiler made the file;
//   library FOLDER  holds a shared library of this build.
#pragma once

#include <filesystem>
#include <set>

#include "command/invocation.h"
#include "launcher/archive.h"

namespace optbench {

// If it names a folder, the launcher keeps the records there.
constexpr char kOriginsVariable[] = "OPTBENCH_ORIGINS";

using Notes = std::set<std::string>;

// A hash of its code and data. `optbench-launcher --content-name FILE` prints it.
std::string ContentName(const std::string& path);

// Whether a compiler wrote its assembly, and not a person.
bool IsCompilersWork(const std::string& object);

class Origins {
 public:
  // What lies outside `build` is prebuilt code, and of no concern.
  Origins(std::filesystem::path records, std::filesystem::path build)
      : records_(std::move(records)), build_(std::move(build)) {}

  // Only those of a link have any.
  Notes OfInputs(const Invocation& step) const;
  // Once the step has succeeded.
  void Record(const Invocation& step, Notes notes) const;

 private:
  bool IsInBuild(const std::filesystem::path& real) const;
  void AddAssembly(const Invocation& step, const std::string& assembly, Notes& notes) const;
  void AddMember(const Member& member, const std::string& name, Notes& notes) const;

  std::filesystem::path records_, build_;
};

}  // namespace optbench
