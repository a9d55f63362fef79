#include "rewriter/rewriter.h"

#include <algorithm>
#include <unordered_map>

#include "base/files.h"
#include "binary/table_format.h"
#include "rewriter/probes.h"

namespace optbench {
namespace {

using std::to_string;

constexpr size_t kShortestBranchReach = 32 << 10;  // Of AArch64's tbz.

// A large file has 100,000 labels, so their names are short.
enum Role : char {
  kStart = 's',
  kProbe = 'p',
  kResume = 'r',
  kEnd = 'e',
  kTaken = 't',
  kNext = 'n'
};

std::string Label(Role role, size_t number) {
  return ".Lob." + (static_cast<char>(role) + to_string(number));
}

std::string CounterAddress(size_t counter) { return ".Lob.counts+" + to_string(8 * counter); }

void AppendEscaped(std::string& text, Bytes bytes) {
  for (const uint8_t byte : bytes) {
    text += '\\';
    for (const int shift : {6, 3, 0}) text += static_cast<char>('0' + (byte >> shift & 7));
  }
}

std::string_view Unquoted(std::string_view name) {
  return name.size() > 1 && name.starts_with('"') ? name.substr(1, name.size() - 2) : name;
}

uint64_t CalleeOf(const Block& block) {
  const std::string_view name = block.callee;
  return name.empty() || IsLocalLabel(name) ? 0 : table::NameHash(Unquoted(name));
}

// A function's record in the table, with a row for each counter.
class TableRecord {
 public:
  explicit TableRecord(size_t first_counter) : first_(first_counter) {}

  void AddRow(std::span<const Step> steps, uint64_t callee) {
    blocks_ += ".long ";
    const std::string from_code = "-" + Label(kStart, first_) + ",";
    for (const Role role : {kStart, kProbe, kResume, kEnd}) {
      blocks_.append(Label(role, first_ + rows_)).append(from_code);
    }
    for (const auto mark : {&Step::spill, &Step::reload}) {
      blocks_ +=
          to_string(std::ranges::count(steps, true, mark)) + (mark == &Step::spill ? ", " : "\n");
      for (size_t i = 0; i < steps.size(); ++i) {
        if (steps[i].*mark) marks_ += ".long " + to_string(i) + "\n";
      }
    }
    callees_ += (rows_++ ? "," : ".quad ") + to_string(callee);
  }

  std::string Text(std::string_view name) const {
    const std::string code = Label(kStart, first_);
    // "o" ties the record to the function's section, and "?" puts it in the same COMDAT group.
    return std::string(".pushsection ") + table::kSection + ",\"o?\",@progbits," + code +
           "\n.long " + to_string(table::kMagic + table::kVersion) + ", " + to_string(name.size()) +
           "\n.quad " + to_string(rows_) + ", " + code + ", " + CounterAddress(first_) +
           "\n.ascii " + Quoted(name) + "\n" + blocks_ + callees_ + "\n" + marks_ + ".popsection\n";
  }

 private:
  size_t first_, rows_ = 0;
  std::string blocks_, callees_, marks_;
};

// From one register to another.
bool IsCopy(const Line& line, const Instruction& instruction) {
  static const std::unordered_set<std::string_view> kMoves = {
      "mov",    "movb",   "movw",  "movl",      "movq",      "movd",    "movaps",
      "movapd", "movdqa", "vmovd", "vmovq",     "vmovaps",   "vmovapd", "vmovdqa",
      "kmovb",  "kmovw",  "kmovd", "vmovdqa32", "vmovdqa64", "kmovq",   "fmov"};
  if (instruction.loads || instruction.stores || !kMoves.contains(FirstWord(line.text))) {
    return false;
  }
  const std::vector<std::string_view> operands = StatementOf(line).operands;
  const auto is_register = [](std::string_view operand) {
    return (operand.starts_with('%') || (!operand.empty() && std::isalpha(operand[0]))) &&
           operand.find_first_of(" [") == operand.npos && !operand.ends_with("zr");
  };
  return operands.size() == 2 && std::ranges::all_of(operands, is_register);
}

// The name in the `.file` directive, with its quotes.
std::string SourceOf(const Assembly& assembly) {
  for (const Line& line : assembly.lines) {
    if (FirstWord(line.text) != ".file") continue;
    const size_t name = line.text.find_first_not_of(" \t", FirstWord(line.text).size());
    if (name != line.text.npos && line.text[name] == '"') {
      return std::string(FirstWord(line.text.substr(name)));
    }
  }
  return Quoted("");
}

// Whether probes may put the target of a conditional branch out of its reach. Only x86's assembler
// makes a branch longer by itself.
bool OutgrowsBranches(const Assembly& assembly, const Function& function) {
  constexpr size_t kMostPadding = 32;
  size_t size = 0;
  for (const Block& block : function.blocks) {
    size += 4 * block.steps.size() + kAArch64ProbeSize + kMostPadding;
  }
  return assembly.dialect == Dialect::kAArch64 && size > kShortestBranchReach;
}

class Rewriter {
 public:
  explicit Rewriter(const Assembly& assembly)
      : assembly_(assembly),
        source_(SourceOf(assembly)),
        before_(assembly.lines.size() + 1),
        bytes_(assembly.lines.size()) {}

  void Add(const Function& function) {
    const bool far = OutgrowsBranches(assembly_, function);
    TableRecord record(counter_);
    const std::string facts = FunctionRecord(function, Label(kStart, counter_));
    for (const Block& block : function.blocks) {
      for (const Step& step : block.steps) {
        if (!step.bytes.empty()) bytes_[step.line] = step.bytes;
      }
      const size_t last = block.steps.back().last_line;
      before_[block.steps.front().line] += Label(kStart, counter_) + ":\n";
      before_[block.probe_line] += LabelledProbe(block.flags_live, block.probe_line);
      before_[last + 1] += Label(kEnd, counter_) + ":\n";
      record.AddRow(block.steps, CalleeOf(block));
      ++counter_;
      if (block.steps.back().instruction.flow != Flow::kConditional) continue;
      if (MayLeave(assembly_.lines[last].symbol)) {
        Divert(last, Label(kStart, counter_) + ":\n" + LabelledProbe(true, last) +
                         Label(kEnd, counter_) + ":\n");
        record.AddRow({}, CalleeOf(block));
        ++counter_;
      } else if (far) {
        Divert(last, "");
      }
    }
    before_[function.blocks.back().steps.back().last_line + 1] +=
        record.Text(Unquoted(function.name)) + facts;
    if (assembly_.inline_functions.contains(function.name)) inline_.push_back(function.name);
  }

  std::string Finish() const {
    std::string text;
    for (size_t i = 0; i < assembly_.lines.size(); ++i) {
      text += before_[i];
      if (!bytes_[i].empty()) {
        AppendEscaped(text += ".ascii \"", bytes_[i]);
        while (i + 1 < bytes_.size() && !bytes_[i + 1].empty() && before_[i + 1].empty()) {
          AppendEscaped(text, bytes_[++i]);
        }
        text += '"';
      } else {
        const auto replaced = replaced_.find(i);
        text += replaced == replaced_.end() ? assembly_.lines[i].text : replaced->second;
      }
      text += '\n';
    }
    text += before_.back();
    if (counter_ == 0) return text;
    if (!assembly_.by_clang)
      text += std::string(".section ") + table::kUnmarkedSection + "\n.byte 0\n";
    return std::move(text) + ".section " + table::kCounterSection +
           ",\"awR\",@nobits\n.p2align 3\n.Lob.counts:\n" + ".zero " + to_string(8 * counter_) +
           "\n" + InlineList(inline_) + ModuleSupport(assembly_.dialect);
  }

 private:
  std::string FunctionRecord(const Function& function, const std::string& code) const {
    int spills = 0, reloads = 0, copies = 0;
    for (const Block& block : function.blocks) {
      for (const Step& step : block.steps) {
        spills += step.spill;
        reloads += step.reload;
        copies += IsCopy(assembly_.lines[step.last_line], step.instruction);
      }
    }
    if (!assembly_.by_clang) spills = reloads = -1;
    return std::string(".pushsection ") + table::kFunctionSection + ",\"o?\",@progbits," + code +
           "\n.quad " + code + "\n.long " + to_string(spills) + ", " + to_string(reloads) + ", " +
           to_string(copies) + "\n.asciz " + source_ + "\n.popsection\n";
  }

  std::string LabelledProbe(bool flags_live, size_t index) const {
    const Line& context = assembly_.lines[std::min(index, assembly_.lines.size() - 1)];
    return Label(kProbe, counter_) + ":\n" +
           Probe(assembly_.dialect, CounterAddress(counter_), flags_live, context) +
           Label(kResume, counter_) + ":\n";
  }

  // A copy loop may become `jne memcpy`, and only a counter of its own can tell how often it calls.
  bool MayLeave(std::string_view target) const {
    return !IsLocalLabel(target) && !assembly_.own_code.contains(target);
  }

  // Sends a conditional branch through `detour` and a jump that lies outside every block, and so is
  // not counted. compiler_opt/explaining/function_code.py knows this layout.
  void Divert(size_t index, const std::string& detour) {
    const Line& line = assembly_.lines[index];
    const std::string jump = assembly_.dialect == Dialect::kX86 ? "jmp " : "b ";
    const std::string taken = Label(kTaken, index), next = Label(kNext, index);
    replaced_[index] = std::string(line.text.begin(), line.symbol.begin()) + taken;
    before_[index + 1] += jump + next + "\n" + taken + ":\n" + detour + jump +
                          std::string(line.symbol.begin(), line.text.end()) + "\n" + next + ":\n";
  }

  const Assembly& assembly_;
  std::string source_;
  std::vector<std::string> before_;  // By line, as the next two are.
  std::vector<Bytes> bytes_;
  std::unordered_map<size_t, std::string> replaced_;
  std::vector<std::string_view> inline_;
  size_t counter_ = 0;
};

}  // namespace

std::string InlineList(const std::vector<std::string_view>& names) {
  std::string text = std::string(".section ") + table::kInlineSection + ",\"MS\",@progbits,1\n";
  for (const std::string_view name : names) text += ".asciz " + Quoted(Unquoted(name)) + "\n";
  return text;
}

std::string WithCounters(const Assembly& assembly, std::vector<Function> functions) {
  Rewriter rewriter(assembly);
  PlaceProbes(assembly, functions);
  for (Function& function : functions) {
    Mark(assembly, function);
    rewriter.Add(function);
  }
  return rewriter.Finish();
}

}  // namespace optbench
