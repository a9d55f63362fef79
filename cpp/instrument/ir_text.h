// Takes apart a module's IR as clang prints it.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace optbench {

using Names = std::unordered_set<std::string_view>;

struct Item {
  std::string_view head, body;  // A line, and for a function the rest.
  std::string_view name;        // Of the global that it defines, as NameIn() gives it.
};

inline bool Has(std::string_view text, std::string_view part) {
  return memmem(text.data(), text.size(), part.data(), part.size());  // Far faster than find().
}

// With the `end`, or all that is left.
std::string_view TakeUntil(std::string_view& text, std::string_view end);

// The first global's name, as it is written. A quoted one may differ from its symbol, and is empty.
std::string_view NameIn(std::string_view text);

// Of the globals that follow each `before`, which ends in '@'.
void AddNames(std::string_view text, std::string_view before, Names& names);

// Whether a function gets the same code without the others' bodies, unless an option prevents it.
bool HasIndependentFunctions(std::string_view ir);

// These two leave out the order of globals' uses, which cannot be restored once some are gone. No
// back end looks at it.
std::vector<Item> ItemsOf(std::string_view ir);
void AppendTo(std::string& text, const Item& item);

}  // namespace optbench
