// The one table of what a compiler's options and its files' suffixes mean.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace optbench {

using Words = std::vector<std::string>;

// compiler_opt/toolchain/arguments.py has the same roles, under NameOf each.
enum class Role {
  kOption,         // Any that has none of the roles below.
  kCompileOnly,    // -c
  kEarlyStop,      // The command makes text, bitcode or a precompiled header, and no object.
  kOutput,         // -o
  kLanguage,       // -x
  kTarget,         // The triple.
  kIncludeFolder,  // -I, -isystem and the like.
  kDependencies,   // Writes a file for the build tool, such as a list of headers.
  kSideOutput,     // Writes another file beside the object, or remarks.
  kBackEnd,        // Only the code generator reads it.
  kLlvm,           // -mllvm
  kThinLtoIndex,   // Makes the compile a ThinLTO back end.
  kLinker,         // Passes its values on to the linker.
  kLibrary,        // -l
  kLibraryFolder,  // -L
  kSource,
  kHeader,
  kLinkInput,
};
std::string_view NameOf(Role role);

// A plugin may do anything. The fast scorer's acts only on machine code, and says so by the
// needless dot at the start of its path.
constexpr char kBackEndPlugin[] = "-fpass-plugin=/./";

// An option with its value, or a file.
struct Argument {
  Role role = Role::kOption;
  std::string name;  // As the table spells it. Empty for a file, and for an unknown option.
  Words words;
  Words values;          // A file's name, or an option's value. -Wl, may have several.
  std::string language;  // What -x says of a file.

  std::string value() const { return values.empty() ? "" : values[0]; }
  bool is_file() const { return role >= Role::kSource; }
  bool is_for_linker() const { return role >= Role::kLinker && !is_file(); }
};

// Appends to the arguments so far, since an -x among those still holds.
void ParseArguments(const Words& words, std::vector<Argument>& arguments);

Role RoleOfOption(std::string_view word);

// The language of each suffix, as -x names it.
const std::map<std::string, std::string>& Languages();
// By -x or else by its suffix. Empty for an object or a library.
std::string LanguageOf(const Argument& file);
// Whether its suffix is that of C, C++ or IR.
bool IsSourceName(const std::string& name);

}  // namespace optbench
