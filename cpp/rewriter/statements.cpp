#include "rewriter/statements.h"

#include <algorithm>

#include "rewriter/assembly.h"

namespace optbench {
namespace {

// Takes the next statement or comment off `text`.
std::string_view TakeStatement(std::string_view& text) {
  const auto take = [&](size_t size) {
    const std::string_view taken = text.substr(0, size);
    text.remove_prefix(taken.size());
    return taken;
  };
  take(text.find_first_not_of(" \t\r\n;"));
  if (text.starts_with('#')) return take(text.find('\n'));
  if (text.starts_with("/*")) return take(std::min(text.find("*/", 2), text.size()) + 2);
  const size_t name = FirstWord(text).size();
  const size_t colon = text.find_first_not_of(" \t", name);
  if (name && colon != text.npos && text[colon] == ':') return take(colon + 1);
  size_t at = 0, end = 0;
  while (at < text.size() && text[at] != '\n' && text[at] != ';' && text[at] != '#') {
    if (text.substr(at).starts_with("/*")) {  // It may stand between two operands.
      at = std::min(text.find("*/", at + 2), text.size()) + 2;
    } else {
      at += text[at] == '"' ? FirstWord(text.substr(at)).size() : 1 + (text[at] == '\'');
      end = at;
    }
  }
  return take(at).substr(0, end);
}

int ChangeOfDepth(std::string_view statement) {
  const std::string_view word = FirstWord(statement);
  if (word == ".macro" || word == ".rept" || word == ".irp" || word == ".irpc") return 1;
  return word == ".endm" || word == ".endr" ? -1 : 0;
}

}  // namespace

std::vector<std::string_view> GnuStatements(std::string_view text) {
  std::vector<std::string_view> statements;
  for (int depth = 0; !text.empty();) {
    const std::string_view statement = TakeStatement(text);
    const bool is_comment = statement.starts_with('#') || statement.starts_with("/*");
    if (statement.empty() || (is_comment && statement != "#APP" && statement != "#NO_APP"))
      continue;
    if (depth > 0) {
      statements.back() = {statements.back().begin(), statement.end()};
    } else {
      statements.push_back(statement);
    }
    depth = std::max(0, depth + ChangeOfDepth(statement));
  }
  return statements;
}

}  // namespace optbench
