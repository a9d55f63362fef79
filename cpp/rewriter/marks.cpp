// What a block does beyond its instructions: whom it calls, and which of them spill or reload.
#include <algorithm>
#include <charconv>
#include <map>
#include <ranges>
#include <unordered_map>

#include "binary/table_format.h"
#include "rewriter/blocks.h"

namespace optbench {
namespace {

using std::string_view;
using Operands = std::vector<string_view>;

// What a register or a spill slot is known to hold: the address of `symbol`, or of its GOT entry.
struct Address {
  string_view symbol;
  bool in_got = false;

  bool operator==(const Address&) const = default;
};
constexpr Address kFrame{"(frame)"};
using Known = std::map<std::string, Address>;

// %eax is part of rax, and w8 of x8.
std::string Whole(string_view name) {
  std::string whole(name.substr(name.starts_with('%')));
  if (whole.starts_with('e')) whole[0] = 'r';
  if (whole.starts_with('w')) whole[0] = 'x';
  if (whole.starts_with('r') && whole.ends_with('d')) whole.pop_back();
  return whole;
}

std::optional<Address> Find(const Known& known, string_view operand) {
  for (const string_view word : WordsOf(operand)) {
    if (word == "sp") return kFrame;
    if (const auto found = known.find(Whole(word)); found != known.end()) return found->second;
  }
  return std::nullopt;
}

// As -fno-plt and -mcmodel=large put a function's address into a register.
std::optional<Address> Named(string_view mnemonic, string_view operand) {
  const Operands words = WordsOf(operand.substr(operand.starts_with('$')));
  if (operand.find(":got_lo12:") != operand.npos) return Address{words.back()};
  const auto kind = std::ranges::find_if(
      words, [](string_view word) { return word.starts_with("GOT") || word == "PLTOFF"; });
  if (kind != words.end() && kind != words.begin()) return Address{kind[-1], *kind == "GOT"};
  const bool is_name =
      words.size() == 1u + operand.starts_with("offset ") && !std::isdigit(words.back()[0]);
  return mnemonic.starts_with("movabs") && is_name ? std::optional(Address{words.back()})
                                                   : std::nullopt;
}

// The value of an instruction's source.
std::optional<Address> Read(const Known& known, const Line& line, const Step& step,
                            string_view operand) {
  if (line.reload) {
    const auto slot = known.find(std::string(operand.substr(operand.starts_with('*'))));
    return slot == known.end() ? std::nullopt : std::optional(slot->second);
  }
  const std::optional<Address> address = Find(known, operand);
  if (!step.instruction.loads) return address;
  return address && address->in_got ? std::optional(Address{address->symbol}) : std::nullopt;
}

void Execute(Known& known, const Line& line, const Step& step) {
  const auto [mnemonic, operands] = StatementOf(line);
  if (step.instruction.flow == Flow::kCall)
    std::erase_if(known,
                  [](const auto& each) { return each.first == "rax" || each.first == "x0"; });
  if (operands.empty() || step.instruction.flow != Flow::kNext) return;
  if (step.instruction.stores) {
    if (!line.spill || operands.size() != 2) return;
    const bool slot_first = line.dialect == Dialect::kX86;
    const std::string slot(operands[!slot_first]);
    const std::optional<Address> value = Find(known, operands[slot_first]);
    value ? void(known[slot] = *value) : void(known.erase(slot));
    return;
  }
  const auto is = [&](auto... starts) { return (mnemonic.starts_with(starts) || ...); };
  if (is("cmp", "test", "tst")) return;
  std::optional<Address> value;
  for (size_t i = 1; i < operands.size() && !value && is("mov", "ldr", "ldur", "lea", "add", "sub");
       ++i) {
    value = Named(mnemonic, operands[i]);
    if (!value) value = Read(known, line, step, operands[i]);
  }
  if (!value && is("add") && line.dialect == Dialect::kX86) return;  // The GOT's own address.
  if (is("ldp")) known.erase(Whole(operands.at(1)));
  value ? void(known[Whole(operands[0])] = *value) : void(known.erase(Whole(operands[0])));
}

// What is known at the start of each block that can be reached, on every way there.
std::vector<std::optional<Known>> KnownAtBlocks(const Assembly& assembly,
                                                const Function& function) {
  const std::vector<Block>& blocks = function.blocks;
  const size_t any_address = blocks.size();
  std::unordered_map<string_view, size_t> by_label;
  for (size_t i = 0; i < blocks.size(); ++i) {
    for (const string_view label : blocks[i].labels) by_label[label] = i;
  }
  std::vector<std::optional<Known>> at(blocks.size() + 1);
  std::vector<size_t> pending;
  const auto reach = [&](size_t block, const Known& known) {
    const auto differs = [&](const auto& each) {
      return !known.contains(each.first) || known.at(each.first) != each.second;
    };
    if (at[block] && !std::erase_if(*at[block], differs)) return;
    if (!at[block]) at[block] = known;
    pending.push_back(block);
  };
  for (reach(0, {}); !pending.empty();) {
    const size_t index = pending.back();
    pending.pop_back();
    Known known = at[index].value_or(Known{});
    if (index == any_address) {
      for (const auto& [label, block] : by_label) {
        if (block && assembly.MayBeTargetOfPointer(label)) reach(block, known);
      }
      continue;
    }
    for (const Step& step : blocks[index].steps)
      Execute(known, assembly.lines[step.last_line], step);
    const Step& last = blocks[index].steps.back();
    const Flow flow = last.instruction.flow;
    const auto target = by_label.find(assembly.lines[last.last_line].symbol);
    if (flow != Flow::kCall && target != by_label.end()) reach(target->second, known);
    if (flow == Flow::kJump && !last.instruction.direct) reach(any_address, known);
    if (FallsThrough(flow) && index + 1 < blocks.size()) reach(index + 1, known);
  }
  return at;
}

// `str z1, [sp, #4, mul vl]`, with no comment.
bool MovesWholeVector(const Line& line) {
  if (line.dialect != Dialect::kAArch64 || line.spill || line.reload || line.inline_asm)
    return false;
  return std::ranges::any_of(Operands{"str\tz", "str\tp", "ldr\tz", "ldr\tp"},
                             [&](string_view start) { return line.text.starts_with(start); });
}

// LLVM expands the spill of an SVE tuple into one instruction a register, and loses its comment.
// Those are told from a local variable's by moving neighbouring registers to neighbouring slots.
void MarkTuples(const Assembly& assembly, const std::vector<Step*>& moves) {
  const auto parse = [&](const Step* step) {
    const Operands words = WordsOf(assembly.lines[step->last_line].text);
    const string_view text = assembly.lines[step->last_line].text;
    int number = 0, slot = 0;
    std::from_chars(words[1].begin() + 1, words[1].end(), number);
    if (const size_t at = text.find('#'); at != text.npos)
      std::from_chars(&text[at + 1], text.end(), slot);
    return std::pair(number, slot);
  };
  constexpr size_t kReach = 8;  // The scheduler may mix two tuples.
  for (size_t i = 0; i < moves.size(); ++i) {
    for (size_t j = i - std::min(i, kReach); j < i; ++j) {
      const auto [number, slot] = parse(moves[i]);
      const auto [other_number, other_slot] = parse(moves[j]);
      const int stride = ((number - other_number) * (slot - other_slot) + 32) % 32;
      if (moves[i]->instruction.stores != moves[j]->instruction.stores ||
          std::abs(slot - other_slot) != 1 || (stride != 1 && stride != 4 && stride != 8))
        continue;
      for (Step* step : {moves[i], moves[j]})
        (step->instruction.stores ? step->spill : step->reload) = true;
    }
  }
}

// Following the registers takes time, and most functions give no cause.
void MarkByRegisters(const Assembly& assembly, Function& function) {
  bool names = false, calls = false, moves_vectors = false, has_vector_slots = false;
  for (const Block& block : function.blocks) {
    for (const Step& step : block.steps) {
      const Line& line = assembly.lines[step.last_line];
      const Flow flow = step.instruction.flow;
      names |= line.text.starts_with("movabs") || line.text.find("@GOTPCREL") != line.text.npos ||
               line.text.find(":got_lo12:") != line.text.npos;
      calls |= (flow == Flow::kCall || flow == Flow::kJump) && !step.instruction.direct;
      moves_vectors |= MovesWholeVector(line);
      has_vector_slots |= line.text.starts_with("addvl");
    }
  }
  if (!(names && calls) && !(moves_vectors && has_vector_slots)) return;
  std::vector<std::optional<Known>> at = KnownAtBlocks(assembly, function);
  for (size_t i = 0; i < function.blocks.size(); ++i) {
    Block& block = function.blocks[i];
    Known known = at[i].value_or(Known{});
    std::vector<Step*> moves;
    for (Step& step : block.steps) {
      const Line& line = assembly.lines[step.last_line];
      const Operands operands = StatementOf(line).operands;
      if (has_vector_slots && MovesWholeVector(line) && Find(known, operands.back()) == kFrame)
        moves.push_back(&step);
      if (step.instruction.flow != Flow::kNext && !step.instruction.direct && !operands.empty()) {
        const std::optional<Address> target = Read(known, line, step, operands[0]);
        if (target && !target->in_got && block.callee.empty()) block.callee = target->symbol;
      }
      Execute(known, line, step);
    }
    MarkTuples(assembly, moves);
  }
}

bool IsClangsLabel(string_view name) {
  return name.starts_with(".LBB") || name.starts_with(".Ltmp");
}

// GCC puts a jump's table right after it.
bool IsFollowedByLabels(const Assembly& assembly, size_t jump) {
  for (const Line& line : std::span(assembly.lines).subspan(jump + 1)) {
    const string_view word = FirstWord(line.text);
    if (IsLocalLabel(word) || word == ".section" || word.ends_with("align")) continue;
    const Operands words = WordsOf(line.text);
    return (word == ".long" || word == ".quad") && words.size() > 1 && IsLocalLabel(words[1]);
  }
  return false;
}

// For AArch64, clang adds a table's entry to a label: `adr x9, .L1`, `add x9, x9, x8`, `br x9`.
bool AddsToLabel(const Assembly& assembly, const Block& block) {
  const Operands target = StatementOf(assembly.lines[block.steps.back().last_line]).operands;
  for (const Step& step : block.steps | std::views::reverse | std::views::drop(1)) {
    const auto [mnemonic, operands] = StatementOf(assembly.lines[step.last_line]);
    if (operands.size() < 2 || target.empty() || Whole(operands[0]) != target[0]) continue;
    if (mnemonic != "add" || operands[1] != target[0]) {
      return mnemonic == "adr" && IsClangsLabel(operands[1]);
    }
  }
  return false;
}

// Any other jump to a register may be a tail call.
bool JumpsToOwnLabel(const Assembly& assembly, const Function& function, const Block& block) {
  const Step& last = block.steps.back();
  const Line& line = assembly.lines[last.last_line];
  if (last.instruction.flow != Flow::kJump || last.instruction.direct || line.inline_asm)
    return false;
  if (!block.callee.empty() && !IsLocalLabel(block.callee)) return false;
  if (!assembly.by_clang) return IsFollowedByLabels(assembly, last.last_line);
  if (assembly.dialect == Dialect::kAArch64) return AddsToLabel(assembly, block);
  // A function in an asm statement of the file has no comments.
  return !line.tail_call && std::ranges::any_of(function.blocks, [](const Block& each) {
    return std::ranges::any_of(each.labels, IsClangsLabel);
  });
}

}  // namespace

void Mark(const Assembly& assembly, Function& function) {
  for (Block& block : function.blocks) {
    for (Step& step : block.steps) {
      // An update of a slot in place has one comment, and is both.
      const Line& line = assembly.lines[step.last_line];
      const bool both = step.instruction.updates_memory && (line.spill || line.reload);
      step.spill = line.spill || both;
      step.reload = line.reload || both;
    }
    const Line& last = assembly.lines[block.steps.back().last_line];
    block.callee = block.steps.back().instruction.direct ? last.symbol : last.got_symbol;
  }
  MarkByRegisters(assembly, function);
  for (Block& block : function.blocks) {
    if (JumpsToOwnLabel(assembly, function, block)) block.callee = table::kOwnLabel;
  }
}

}  // namespace optbench
