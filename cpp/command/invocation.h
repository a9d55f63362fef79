// A compiler's command line, parsed by the table in options.h.
#pragma once

#include <functional>

#include "command/options.h"

namespace optbench {

class Invocation {
 public:
  // The compiler and its arguments.
  explicit Invocation(const Words& command);

  const Words& command() const { return command_; }
  // The words after the compiler, with response files read in.
  const Words& arguments() const { return arguments_; }
  const std::vector<Argument>& parsed() const { return parsed_; }

  void Add(const Words& words);
  Invocation Without(const std::function<bool(const Argument&)>& is_unwanted) const;

  bool Has(Role role) const { return Last(role); }
  // As an argument of its own, and not as another's value.
  bool Has(std::string_view word) const;
  // The value of the last option of that name in the table, or nothing.
  std::string ValueOf(std::string_view name) const;
  // The rest of the last word that starts with `prefix`, or nothing.
  std::string SuffixOf(std::string_view prefix) const;

  std::string output() const { return ValueOf(Role::kOutput); }
  // Whether the output is a file that stays.
  bool writes_file() const;
  // The dependency file that a compile writes, or nothing.
  std::string dependency_list() const;
  // Of any language that the compiler knows, assembly too.
  Words sources() const;
  // The last of those that is not assembly, or nothing.
  std::string source() const;
  // What -x says of the last source or header, or nothing.
  std::string language() const;
  // The triple that the command names, or nothing.
  std::string target() const { return ValueOf(Role::kTarget); }
  bool targets_aarch64() const;

  bool compiles_c() const;
  bool stops_before_object() const;
  bool makes_object() const;
  bool assembles() const;
  bool links() const;
  bool uses_lto() const;

  // Whether it passes the linker a word that starts with one of these.
  bool PassesToLinker(std::initializer_list<std::string_view> starts) const;
  bool has_linker_script() const;
  // The files that a link names, and those that -l finds through -L.
  Words LinkedFiles() const;

 private:
  const Argument* Last(Role role) const;
  std::string ValueOf(Role role) const { return Has(role) ? Last(role)->value() : ""; }
  Words LinkerWords() const;

  Words command_, arguments_;
  std::vector<Argument> parsed_;
};

// The commands that clang or GCC has printed for -###.
std::vector<Words> JobsIn(const std::string& printed);

std::string ResponseFile(const Words& words);
// Each word with a NUL after it, and back.
std::string NulEnded(const Words& words);
Words SplitAtNuls(const std::string& text);

}  // namespace optbench
