// A libFuzzer target for the assembly reader.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "rewriter/assembly.h"

namespace {

// Nothing else may be left out of the assembly.
bool IsBlanksAndComments(std::string_view gap) {
  for (size_t at = 0; (at = gap.find_first_not_of(" \t\r\n;", at)) != gap.npos;) {
    const bool enclosed = gap.substr(at).starts_with("/*");
    if (!enclosed && gap[at] != '#' && !gap.substr(at).starts_with("//")) return false;
    at = enclosed ? std::min(gap.find("*/", at + 2), gap.size()) + 2 : gap.find('\n', at);
  }
  return true;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  auto next = text.begin();
  for (const optbench::Line& line : optbench::ReadAssembly(text).lines) {
    // The rewriter copies the lines in order, and cuts a branch at its symbol.
    const auto is_inside = [&](std::string_view part) {
      return part.empty() || (part.begin() >= line.text.begin() && part.end() <= line.text.end());
    };
    if (line.text.empty() || line.text.begin() < next || !is_inside(line.symbol) ||
        !is_inside(line.got_symbol)) {
      std::abort();
    }
    if (!IsBlanksAndComments({next, line.text.begin()})) std::abort();
    next = line.text.end();
    for (const std::string_view operand : optbench::StatementOf(line).operands) {
      if (!std::ranges::all_of(optbench::WordsOf(operand), is_inside)) std::abort();
    }
  }
  if (next > text.end() || !IsBlanksAndComments({next, text.end()})) std::abort();
  return 0;
}
