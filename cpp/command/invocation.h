// Understands as much of a clang command line as the launcher needs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace optbench {

using Words = std::vector<std::string>;

class Invocation {
 public:
  // The compiler and its arguments.
  explicit Invocation(Words command);

  const Words& command() const { return command_; }
  // The arguments with response files read in.
  const Words& arguments() const { return arguments_; }

  void Add(const Words& words);
  bool Has(std::string_view flag) const;
  // The value after the last `flag`, or nothing.
  std::string ValueOf(std::string_view flag) const;
  // The rest of the last argument that starts with `prefix`, or nothing.
  std::string SuffixOf(std::string_view prefix) const;

  std::string output() const { return ValueOf("-o"); }
  // The C or C++ file that is compiled, or nothing.
  std::string source() const;
  // What -x says, or nothing.
  std::string language() const;
  bool compiles_c() const;
  bool makes_object() const;
  bool assembles() const;
  bool links() const;
  bool uses_lto() const;
  // The triple that the command names, or nothing.
  std::string target() const;
  bool targets_aarch64() const;

 private:
  bool stops_before_object() const;

  Words command_, arguments_;
};

std::string ResponseFile(const Words& words);
// Each word with a NUL after it, and back.
std::string NulEnded(const Words& words);
Words SplitAtNuls(const std::string& text);

}  // namespace optbench
