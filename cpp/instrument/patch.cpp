#include "instrument/patch.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "binary/table_format.h"
#include "instrument/assembly.h"
#include "instrument/skipping.h"

namespace optbench {
namespace {

using std::string_view;

constexpr string_view kFunctionBegin = "# -- Begin function ", kFunctionEnd = "# -- End function\n";
constexpr size_t kLeastPart = 200'000;  // Bytes of IR that are worth another process.

// Labels that start so go on with their function's number, and may be among an object's symbols.
constexpr string_view kNumbered[] = {".LBB", ".LCPI", ".LJTI", "GCC_except_table"};

bool EntersSection(string_view line) {
  return line.starts_with("\t.section\t") || line.starts_with("\t.text\n") ||
         line.starts_with("\t.data\n") || line.starts_with("\t.bss\n");
}

Pieces Split(string_view assembly) {
  Pieces pieces;
  string_view section = "\t.text\n", at_start = section, name;
  const char* start = assembly.data();
  const auto take = [&](const char* end) {
    const string_view text(std::exchange(start, end), end);
    const string_view before = std::exchange(at_start, section);
    return Piece{name, text, EntersSection(text) ? "" : before};
  };
  bool is_open = false;
  for (string_view rest = assembly; !rest.empty();) {
    const string_view line = TakeUntil(rest, "\n");
    if (EntersSection(line)) {
      section = line;
    } else if (line.ends_with(kFunctionEnd)) {
      if (!std::exchange(is_open, false)) throw NeedsWholeModule();
      pieces.functions.push_back(take(rest.data()));
    } else if (const size_t at = line.find(kFunctionBegin); at != line.npos) {
      if (std::exchange(is_open, true)) throw NeedsWholeModule();  // It is the user's comment.
      name = line.substr(at + kFunctionBegin.size(), line.size() - at - kFunctionBegin.size() - 1);
    } else if (name.empty()) {
      take(rest.data());
      pieces.header = assembly.substr(0, assembly.size() - rest.size());
    }
  }
  if (name.empty()) throw NeedsWholeModule();
  pieces.data = take(assembly.data() + assembly.size());
  return pieces;
}

// The function's number in a label of the piece. Without such a label, any of its own will do.
std::string NumberOf(const Piece& piece) {
  for (const string_view kind : kNumbered) {
    if (const size_t at = piece.text.find("\n" + std::string(kind)); at != piece.text.npos) {
      const string_view rest = piece.text.substr(at + 1 + kind.size());
      return std::string(rest.substr(0, rest.find_first_of("_:")));
    }
  }
  return std::to_string(table::NameHash(piece.name));
}

// With labels that no other function has. If the data names one, assembling it fails.
std::string Relabelled(string_view text, const std::string& number) {
  std::unordered_map<string_view, std::string> names;
  for (string_view rest = text; !rest.empty();) {
    const string_view label = FirstWord(TakeUntil(rest, "\n"));
    const auto* kind = std::ranges::find_if(
        kNumbered, [&](string_view start) { return label.starts_with(start); });
    if (kind != std::end(kNumbered)) {
      const size_t end = std::min(label.find('_', kind->size()), label.size());
      names[label] = std::string(*kind).append(number).append(label.substr(end));
    } else if (IsLocalLabel(label) && !label.ends_with("$local")) {
      names[label] = std::string(label) + "_" + number;
    }
  }
  std::string result;
  while (!text.empty()) {
    // A name may hold a $, which also comes before an immediate.
    const size_t size = text[0] == '$' ? 1 : std::max<size_t>(FirstWord(text).size(), 1);
    const auto found =
        text[0] == '.' || text[0] == 'G' ? names.find(text.substr(0, size)) : names.end();
    result += found == names.end() ? text.substr(0, size) : found->second;
    text.remove_prefix(size);
  }
  return result;
}

// It may test what the assembly in another function has defined, or count with it.
bool HasStatefulAssembly(string_view body) {
  return Has(body, " asm ") && (Has(body, ".if") || Has(body, "${:uid}"));
}

// Such as __stack_chk_fail, which the back end looks up by itself.
bool IsReserved(string_view name) { return name.starts_with('_') && !name.starts_with("_Z"); }

}  // namespace

bool CanPatch(string_view assembly) {
  // Debug information points into functions, and the next two count through a whole module.
  // See HasIndependentFunctions() for the last. AArch64 has other comments.
  return Has(assembly, kFunctionEnd) &&
         std::ranges::none_of(std::array{".loc\t", ",unique,", "__unnamed_", "\tendbr64\n"},
                              [&](const char* word) { return Has(assembly, word); });
}

Patch::Patch(string_view ir, string_view earlier) : items_(ItemsOf(ir)), earlier_(Split(earlier)) {
  AddNames(ir, "blockaddress(@", pinned_);
  const auto confuses = [](const Item& item) {
    if (!item.body.empty()) return item.name.empty();
    // A macro there could test what other functions have defined.
    return item.head.starts_with("module asm ") &&
           (Has(item.head, kFunctionBegin) || Has(item.head, ".if"));
  };
  if (!HasIndependentFunctions(ir) || std::ranges::any_of(items_, confuses)) {
    throw NeedsWholeModule();
  }
}

Words Patch::Functions() const {
  Words names;
  for (const Item& item : items_) {
    if (!item.body.empty() && item.body != kSkippedBody) names.emplace_back(item.name);
  }
  return names;
}

Words Patch::Parts(const Words& stale, size_t jobs) {
  Names wanted(stale.begin(), stale.end()), traps;
  for (const Piece& piece : earlier_.functions) {
    if (Has(piece.text, "__optbench_skipped")) traps.insert(piece.name);
  }
  std::vector<Item> functions;
  size_t size = 0;
  for (const Item& item : items_) {
    if (item.body == kSkippedBody ? traps.contains(item.name) : !wanted.contains(item.name)) {
      continue;
    }
    if (pinned_.contains(item.name) || HasStatefulAssembly(item.body)) throw NeedsWholeModule();
    functions.push_back(item);
    size += item.body.size();
  }
  if (functions.empty()) throw NeedsWholeModule();

  std::ranges::sort(functions, std::greater(), [](const Item& item) { return item.body.size(); });
  shares_.resize(std::min({jobs, functions.size(), 1 + size / kLeastPart}));
  std::vector<size_t> sizes(shares_.size());
  for (const Item& function : functions) {
    const auto least = std::ranges::min_element(sizes);
    *least += function.body.size();
    shares_[least - sizes.begin()].insert(function.name);
  }
  Words parts;
  for (const Names& share : shares_) parts.push_back(Part(share));
  return parts;
}

// They get the same code if all that they name is defined as before, other than by its body.
std::string Patch::Part(const Names& functions) const {
  Names used;
  const auto has_body = [&](const Item& item) {
    return functions.contains(item.name) || pinned_.contains(item.name);
  };
  std::vector<bool> kept(items_.size());
  for (size_t known = -1; std::exchange(known, used.size()) != used.size();) {
    for (size_t i = 0; i < items_.size(); ++i) {
      const Item& item = items_[i];
      if (kept[i]) continue;
      kept[i] = item.name.empty() || functions.contains(item.name) || used.contains(item.name) ||
                IsReserved(item.name);
      if (kept[i]) AddNames(item.head, "@", used);
      if (kept[i] && has_body(item)) AddNames(item.body, "@", used);
    }
  }
  std::string text;
  for (size_t i = 0; i < items_.size(); ++i) {
    Item item = items_[i];
    if (!item.body.empty() && !has_body(item)) item.body = "  unreachable\n}\n";
    if (kept[i]) AppendTo(text, item);
  }
  return text;
}

std::string Patch::Apply(const Words& parts) const {
  std::unordered_map<string_view, Piece> fresh;
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Pieces part = Split(parts[i]);
    if (i == 0) text = part.header;  // It has the trap.
    for (const Piece& piece : part.functions) {
      if (shares_[i].contains(piece.name)) fresh[piece.name] = piece;
    }
  }
  Names defined;
  for (const Item& item : items_) defined.insert(item.name);
  for (const Piece& piece : earlier_.functions) {
    if (const auto found = fresh.find(piece.name); found != fresh.end()) {
      text.append(found->second.section).append(Relabelled(found->second.text, NumberOf(piece)));
    } else if (defined.contains(piece.name) || piece.name.starts_with("__llvm_")) {  // A thunk.
      text.append(piece.section).append(piece.text);
    }
  }
  return text.append(earlier_.data.section).append(earlier_.data.text);
}

}  // namespace optbench
