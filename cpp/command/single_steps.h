// Turns any compiler command into those that the launcher takes: one source, or one link, each.
#pragma once

#include <filesystem>

#include "command/invocation.h"

namespace optbench {

class CommandLine {
 public:
  explicit CommandLine(const Invocation& call);

  // Its inputs and its output.
  Words files() const;
  // Of any language that the compiler knows, assembly too.
  Words sources() const;
  bool reads_stdin() const;
  // False for a question, and for a command that stops at text or at a precompiled header.
  bool makes_code() const;

  // Each names its output, and a link comes last. It takes its objects from our folder `objects`,
  // so that it can be repeated after the build has deleted or replaced its own.
  std::vector<Invocation> SingleSteps(const std::filesystem::path& build,
                                      const std::filesystem::path& objects) const;

 private:
  enum Kind { kOption, kLinkOption, kSource, kHeader, kLinkInput };
  struct Argument {
    Kind kind;
    Words words;
    std::string language;  // What -x says of it.
  };

  Invocation Compile(const Argument& source, const std::string& object) const;

  Invocation call_;
  std::vector<Argument> arguments_;  // Without -c, -o and -x.
  std::string output_;
};

}  // namespace optbench
