// Reads assembly as clang prints it, one statement a line, or as GCC does for x86-64.
#pragma once

#include <string_view>
#include <unordered_set>
#include <vector>

namespace optbench {

enum class Dialect { kX86, kAArch64 };

struct Line {
  // Everything outside executable sections is kOther.
  enum Kind { kOther, kLabel, kInstruction, kData, kAlignment };

  std::string_view text;        // Never empty. Comments are left out where that is safe.
  std::string_view symbol;      // A label's name, or the symbol that is an instruction's operand.
  std::string_view got_symbol;  // The one whose entry in the GOT is an operand.
  Kind kind = kOther;
  Dialect dialect = Dialect::kX86;
  bool incidental = false;  // Data or debug information: the code can be assembled without it.
  bool spill = false, reload = false;
  bool tail_call = false;  // Only clang says so, and only for x86-64.
  bool inline_asm = false;
  bool intel_syntax = false;
  bool frame_follows_sp = false;  // Here the unwind table finds the frame from the stack pointer.
};

inline bool IsLocalLabel(std::string_view name) { return name.starts_with(".L"); }

// Points into the text that it was read from.
struct Assembly {
  Dialect dialect = Dialect::kX86;
  bool by_clang = true;  // GCC does not say which instructions spill.
  bool is_plain = true;  // An instruction's bytes follow from its own text.
  std::vector<Line> lines;
  std::unordered_set<std::string_view> functions;
  std::unordered_set<std::string_view> own_code;          // Symbols in its code that are not weak.
  std::unordered_set<std::string_view> inline_functions;  // Weak, and in a COMDAT group.
  std::unordered_set<std::string_view> resolvers;         // Of ifuncs.
  // Named by something other than a direct branch or debug information: a jump table, say.
  std::unordered_set<std::string_view> address_taken;

  bool MayBeTargetOfPointer(std::string_view label) const {
    return !IsLocalLabel(label) || address_taken.contains(label);
  }
};

Assembly ReadAssembly(std::string_view text);

struct Statement {
  std::string_view mnemonic;
  std::vector<std::string_view> operands;  // In Intel's order, whatever the syntax.
};

Statement StatementOf(const Line& instruction);

// The name or quoted string that `text` starts with.
std::string_view FirstWord(std::string_view text);

// The names and numbers in a piece of text.
std::vector<std::string_view> WordsOf(std::string_view text);

}  // namespace optbench
