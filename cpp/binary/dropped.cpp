#include <algorithm>
#include <deque>
#include <set>

#include "binary/block_table.h"

namespace optbench {
namespace {

// The standard library and the harnesses are prebuilt code wherever a program uses them, and
// nearly every test shares some of their inline functions with its harness. GoogleTest may be built
// on Abseil, as in Chromium.
bool BelongsToLibrary(std::string_view name) {
  if (name.starts_with("_Z")) {
    // Past the marks of a thunk, of a local or nested name, and of a member's qualifiers.
    if (name.starts_with("_ZT")) name.remove_prefix(std::min(name.find('N'), name.size()));
    name.remove_prefix(std::min(name.find_first_not_of("_ZNKRO"), name.size()));
    return name.starts_with('S') || name.starts_with("9__gnu_cxx") ||
           name.starts_with("7testing") || name.starts_with("4absl") ||
           name.starts_with("9benchmark") || name.starts_with("nwmPv") ||
           name.starts_with("dlPvS_");  // Placement new and delete.
  }
  return name.starts_with("__clang_") || name.starts_with("__llvm_");
}

std::unordered_set<std::string_view> InlineFunctions(const ElfFile& file) {
  const Bytes section = file.Section(table::kInlineSection);
  std::string_view rest(reinterpret_cast<const char*>(section.data()), section.size());
  std::unordered_set<std::string_view> names;
  while (!rest.empty()) {
    const std::string_view name = rest.substr(0, rest.find('\0'));
    if (!BelongsToLibrary(name)) names.insert(name);
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
  }
  return names;
}

}  // namespace

std::vector<std::string> DroppedFunctions(const std::vector<std::string>& modules) {
  std::set<std::string> dropped;
  std::deque<ElfFile> files;
  std::unordered_map<std::string_view, bool> first_export;  // Whether it is instrumented.
  for (const std::string& path : modules) {
    const ElfFile& file = files.emplace_back(path);
    const BlockTable table(path);
    const auto ours = InlineFunctions(file);
    file.ForEachSymbol([&](const Symbol& symbol) {
      if (!symbol.function) return;
      const bool covered = table.Covers(symbol.address);
      if (symbol.exported) first_export.emplace(symbol.name, covered);
      if (!covered && ours.contains(symbol.name)) dropped.emplace(symbol.name);
    });
    file.ForEachImport([&](std::string_view name) {
      const auto bound = first_export.find(name);
      if (ours.contains(name) && bound != first_export.end() && !bound->second) {
        dropped.emplace(name);
      }
    });
  }
  return {dropped.begin(), dropped.end()};
}

}  // namespace optbench
