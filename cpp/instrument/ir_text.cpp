#include "instrument/ir_text.h"

#include <algorithm>

namespace optbench {
namespace {

using std::string_view;

bool OrdersUsesOfGlobal(string_view line) {
  if (!line.starts_with("uselistorder ") && !line.starts_with("  uselistorder ")) return false;
  const string_view value = line.substr(0, line.rfind(", {"));
  return value[value.rfind(' ') + 1] != '%' || value.ends_with(')');
}

}  // namespace

string_view TakeUntil(string_view& text, string_view end) {
  const string_view taken = text.substr(0, std::min(text.find(end), text.size()) + end.size());
  text.remove_prefix(taken.size());
  return taken;
}

string_view NameIn(string_view text) {
  text.remove_prefix(std::min(text.find('@'), text.size() - 1) + 1);
  const auto ends = [](unsigned char c) {
    return !std::isalnum(c) && c != '$' && c != '.' && c != '_';
  };
  return {text.begin(), std::ranges::find_if(text, ends)};
}

void AddNames(string_view text, string_view before, Names& names) {
  for (size_t at = 0; (at = text.find(before, at)) != text.npos; at += before.size()) {
    names.insert(NameIn(text.substr(at)));
  }
}

bool HasIndependentFunctions(string_view ir) {
  // With -fcf-protection, a local function starts with endbr64 if any other takes its address.
  return Has(ir, "\ntarget triple = \"x86_64-") && !Has(ir, "!\"cf-protection-branch\"");
}

std::vector<Item> ItemsOf(string_view ir) {
  std::vector<Item> items;
  while (!ir.empty()) {
    Item item{TakeUntil(ir, "\n"), {}, {}};
    if (item.head.starts_with("define ")) item.body = TakeUntil(ir, "\n}\n");
    if (!item.body.empty() || item.head.starts_with('@')) item.name = NameIn(item.head);
    if (!OrdersUsesOfGlobal(item.head)) items.push_back(item);
  }
  return items;
}

void AppendTo(std::string& text, const Item& item) {
  text += item.head;
  for (string_view lines = item.body; !lines.empty();) {
    if (const string_view line = TakeUntil(lines, "\n"); !OrdersUsesOfGlobal(line)) text += line;
  }
}

}  // namespace optbench
