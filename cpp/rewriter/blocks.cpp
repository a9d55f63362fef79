#include "rewriter/blocks.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>
#include <ranges>
#include <tuple>
#include <unordered_map>

#include "base/system.h"

namespace optbench {
namespace {

constexpr std::string_view kMarker = "optbench.line.";

struct Marker {
  uint64_t offset;
  size_t line;
  Bytes bytes = {};
};

// Then its bytes need no relocation.
bool HasOnlyRegistersAndNumbers(const Line& line) {
  if (line.kind != Line::kInstruction || line.inline_asm || line.intel_syntax) return false;
  for (std::string_view rest = line.text.substr(FirstWord(line.text).size()); !rest.empty();) {
    if (std::string_view("%, \t()$-*0123456789").find(rest[0]) == rest.npos) return false;
    rest.remove_prefix(1 + (rest[0] == '%' ? FirstWord(rest.substr(1)).size() : 0));
  }
  return true;
}

// Probes find their counters through %gs, so a program that has its own use for it would lose them.
bool UsesGs(const Line& line) {
  return line.kind == Line::kInstruction &&
         (line.text.find("%gs:") != line.text.npos || line.text.find(" gs:[") != line.text.npos ||
          FirstWord(line.text).starts_with("wrgsbase"));
}

// Splits one section into functions and blocks.
class Splitter {
 public:
  Splitter(const Assembly& assembly, const std::unordered_set<std::string_view>& jumped_to,
           const Architecture& architecture, Bytes code, std::vector<Function>& functions)
      : assembly_(assembly),
        jumped_to_(jumped_to),
        architecture_(architecture),
        code_(code),
        functions_(functions) {
    functions_.push_back({"(assembly)", {}});
  }

  void Split(std::span<const Marker> markers) {
    for (size_t i = 0; i < markers.size(); ++i) {
      const Line& line = assembly_.lines[markers[i].line];
      const uint64_t end = i + 1 < markers.size() ? markers[i + 1].offset : code_.size();
      if (line.kind == Line::kLabel) {
        AddLabel(line.symbol, markers[i].offset);
      } else if (line.kind == Line::kAlignment) {
        block_open_ = false;  // Padding differs from build to build, so no block holds any.
      } else if (line.kind == Line::kInstruction || reachable_) {
        AddCode(markers[i], end);
      } else {
        labels_.clear();  // They name data.
      }
    }
  }

 private:
  [[noreturn]] void Refuse(const std::string& reason) const {
    throw Error("function " + std::string(functions_.back().name) + " " + reason);
  }

  void AddLabel(std::string_view name, uint64_t offset) {
    // The next function may have data before it, as with -fsanitize=function.
    if (name.starts_with(".Lfunc_end")) reachable_ = false;
    const bool entry = assembly_.functions.contains(name);
    const bool jumped_to = jumped_to_.contains(name);
    if (IsLocalLabel(name) && !jumped_to && !assembly_.address_taken.contains(name)) return;
    if (offset < decoded_) Refuse("has a label inside an instruction");
    if (entry && !IsLocalLabel(name)) functions_.push_back({name, {}});
    reachable_ |= entry || jumped_to;
    labels_.push_back(name);
    block_open_ = false;
  }

  void AddCode(const Marker& marker, uint64_t end) {
    if (UsesGs(assembly_.lines[marker.line])) {
      Refuse("uses %gs, which the counters need. Use the valgrind engine");
    }
    if (marker.offset < decoded_)
      functions_.back().blocks.back().steps.back().last_line = marker.line;
    for (uint64_t at = std::max(marker.offset, decoded_); at < end; at = decoded_) {
      const std::optional<Instruction> instruction = architecture_.decode(code_.subspan(at));
      if (!instruction) {
        Refuse("holds an instruction that cannot be decoded: " +
               std::string(assembly_.lines[marker.line].text));
      }
      Step step{*instruction, at == marker.offset ? marker.line : Step::kNoLine, marker.line};
      if (at == marker.offset && instruction->length == marker.bytes.size() && assembly_.is_plain &&
          assembly_.dialect == Dialect::kX86 && !instruction->direct &&
          HasOnlyRegistersAndNumbers(assembly_.lines[marker.line])) {
        step.bytes = marker.bytes;
      }
      AddStep(step);
      decoded_ = at + instruction->length;
      if (!reachable_) break;
    }
  }

  void AddStep(const Step& step) {
    const Flow flow = step.instruction.flow;
    if (step.line == Step::kNoLine && (!block_open_ || flow != Flow::kNext)) {
      Refuse("has a branch written as raw bytes");
    }
    std::vector<Block>& blocks = functions_.back().blocks;
    if (!block_open_) blocks.push_back({std::exchange(labels_, {}), {}});
    blocks.back().steps.push_back(step);
    block_open_ = flow == Flow::kNext;
    reachable_ = FallsThrough(flow);
  }

  const Assembly& assembly_;
  const std::unordered_set<std::string_view>& jumped_to_;
  const Architecture& architecture_;
  Bytes code_;
  std::vector<Function>& functions_;
  std::vector<std::string_view> labels_;
  uint64_t decoded_ = 0;
  bool block_open_ = false;
  bool reachable_ = false;  // Data that execution runs into is code written as bytes.
};

// Probes move code, so a branch must name a label rather than a distance.
void RefuseFixedDistances(const Assembly& assembly, const Function& function) {
  for (const Block& block : function.blocks) {
    const Step& last = block.steps.back();
    const Line& line = assembly.lines[last.last_line];
    if (line.text.find("__morestack") != std::string_view::npos) {
      // It returns to a fixed distance, and the linker rewrites the function's first instructions.
      throw Error("function " + std::string(function.name) +
                  " is built with -fsplit-stack. Remove that flag, or use the valgrind engine");
    }
    if (last.instruction.direct && line.symbol.empty()) {
      throw Error("function " + std::string(function.name) +
                  " branches to an address that is not a label: " + std::string(line.text));
    }
  }
}

}  // namespace

// Four in five instructions repeat an earlier one, but for a branch's target, and need not be
// assembled again.
BlockFinder::BlockFinder(const Assembly& assembly)
    : assembly_(assembly), originals_(assembly.lines.size()) {
  const std::vector<Line>& lines = assembly.lines;
  std::iota(originals_.begin(), originals_.end(), 0);
  std::unordered_map<std::string_view, size_t> first;
  for (size_t i = 1; assembly.is_plain && i + 1 < lines.size(); ++i) {
    const Line& line = lines[i];
    // Any other line may change the section, or add bytes.
    if (line.kind != Line::kInstruction || line.inline_asm || line.intel_syntax ||
        lines[i - 1].kind == Line::kOther || lines[i + 1].kind == Line::kOther) {
      continue;
    }
    const bool branches =
        !line.symbol.empty() && (line.text[0] == 'j' || line.text.starts_with("call"));
    const size_t size = branches ? line.symbol.data() - line.text.data() : line.text.size();
    originals_[i] = first.try_emplace(line.text.substr(0, size), i).first->second;
  }
}

std::string BlockFinder::WithMarkers() const {
  std::string text;
  for (size_t i = 0; i < assembly_.lines.size(); ++i) {
    const Line& line = assembly_.lines[i];
    if (line.incidental || originals_[i] != i) continue;
    if (line.kind != Line::kOther) text.append(kMarker).append(std::to_string(i)).append(":\n");
    text.append(line.text).append("\n");
  }
  return text;
}

std::vector<Function> BlockFinder::Find(const ElfFile& marked) const {
  const Architecture* architecture = ArchitectureOf(marked);
  if (!architecture) throw Error("it is neither x86-64 nor AArch64 code");
  std::map<size_t, std::vector<Marker>> sections;
  marked.ForEachSymbol([&](const Symbol& symbol) {
    if (!symbol.name.starts_with(kMarker)) return;
    size_t line = 0;
    std::from_chars(symbol.name.begin() + kMarker.size(), symbol.name.end(), line);
    sections[symbol.section].push_back({symbol.address, line});
  });
  std::unordered_set<std::string_view> jumped_to;
  for (const Line& line : assembly_.lines) {
    if (line.kind == Line::kInstruction && !line.symbol.empty()) jumped_to.insert(line.symbol);
  }

  std::vector<Bytes> bytes(assembly_.lines.size());
  for (auto& [section, markers] : sections) {
    std::sort(markers.begin(), markers.end(), [](const Marker& a, const Marker& b) {
      return std::tie(a.offset, a.line) < std::tie(b.offset, b.line);
    });
    Bytes code = marked.sections().at(section).contents;
    for (const Marker& marker : markers | std::views::reverse) {
      bytes[marker.line] = code.subspan(marker.offset);
      code = code.first(marker.offset);
    }
  }
  std::vector<Function> functions;
  for (const auto& [section, markers] : sections) {
    std::vector<uint8_t> code;
    std::vector<Marker> all;
    for (const Marker& marker : markers) {
      size_t line = marker.line;
      do {
        const Bytes own = bytes[originals_[line]];
        all.push_back({code.size(), line, own});
        code.insert(code.end(), own.begin(), own.end());
        ++line;
      } while (line < originals_.size() && originals_[line] != line);
    }
    Splitter(assembly_, jumped_to, *architecture, code, functions).Split(all);
  }
  // The loader runs resolvers before their module has counters.
  std::erase_if(functions, [&](const Function& function) {
    return function.blocks.empty() || assembly_.resolvers.contains(function.name);
  });
  if (!functions.empty() && (architecture == &kX86) != (assembly_.dialect == Dialect::kX86)) {
    throw Error("its assembly lacks clang's comments");
  }
  for (const Function& function : functions) RefuseFixedDistances(assembly_, function);
  return functions;
}

}  // namespace optbench
