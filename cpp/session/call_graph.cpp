#include "session/call_graph.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iterator>
#include <optional>
#include <sstream>
#include <unordered_map>

#include "binary/instruction.h"

namespace optbench {
namespace {

bool IsSystemLibrary(const std::filesystem::path& module) {
  return (module.native().starts_with("/usr/lib") || module.native().starts_with("/lib")) &&
         module.filename().native().find(".so") != std::string::npos;
}

// Takes it off the text. It is 0 at the end, as Callgrind leaves final zeros out.
uint64_t TakeNumber(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const bool hexadecimal = text.starts_with("0x");
  if (hexadecimal) text.remove_prefix(2);
  uint64_t number = 0;
  const char* start = std::to_address(text.begin());
  text.remove_prefix(
      std::from_chars(start, start + text.size(), number, hexadecimal ? 16 : 10).ptr - start);
  return number;
}

bool IsRep(const ElfFile& file, uint64_t address) {
  constexpr uint64_t kLongestRep = 5;  // With prefixes for the sizes of its operands.
  if (file.machine() != EM_X86_64) return false;
  const std::optional<Instruction> instruction = kX86.decode(file.Code(address, kLongestRep));
  return instruction && instruction->repeats;
}

}  // namespace

// The format is in the chapter "Callgrind Format Specification" of Valgrind's manual.
class CallGraph::Reader {
 public:
  explicit Reader(CallGraph& graph) : graph_(graph) {}

  void Read(std::string_view line) {
    if (line.starts_with("0")) return ReadCosts(line);
    if (line.starts_with("events:")) {
      std::istringstream names{std::string(line.substr(7))};
      graph_.events_.assign(std::istream_iterator<std::string>(names), {});
    }
    const std::string_view key = line.substr(0, line.find('=') + 1);
    line.remove_prefix(key.size());
    if (key == "ob=") {
      module_ = called_module_ = modules_.Of(line);
      file_ = &graph_.files_.try_emplace(module_, module_).first->second;
    }
    if (key == "cob=") called_module_ = modules_.Of(line);
    if (key == "fn=") function_ = graph_.FunctionOf(module_, functions_.Of(line));
    if (key == "cfn=") callee_ = graph_.FunctionOf(called_module_, functions_.Of(line));
    if (key == "calls=") call_count_ = TakeNumber(line);
  }

 private:
  // A dump spells each name once, as "(7) name", and is content with "(7)" from then on.
  class SpelledOnce {
   public:
    const std::string& Of(std::string_view text) {
      const size_t end = text.find(')');
      std::string& name = names_[std::string(text.substr(0, end))];
      if (end != std::string_view::npos && end + 2 < text.size()) name = text.substr(end + 2);
      return name;
    }

   private:
    std::unordered_map<std::string, std::string> names_;
  };

  void ReadCosts(std::string_view line) {
    if (!function_) return;
    Function& function = graph_.functions_[*function_];
    const uint64_t place = TakeNumber(line), address = place * !function.library;
    if (!call_count_ && file_ && IsRep(*file_, place)) AddTo(graph_.in_reps_, line);
    if (!call_count_) return AddTo(function.costs[address], line);
    Calls& calls = graph_.calls_[{*function_, callee_, address}];
    calls.count += *call_count_;
    AddTo(calls.costs, line);
    call_count_.reset();
    called_module_ = module_;
  }

  void AddTo(Costs& costs, std::string_view numbers) const {
    costs.resize(graph_.events_.size());
    for (uint64_t& cost : costs) cost += TakeNumber(numbers);
  }

  CallGraph& graph_;
  SpelledOnce modules_, functions_;
  std::string module_, called_module_;
  const ElfFile* file_ = nullptr;  // Of module_.
  std::optional<size_t> function_;
  size_t callee_ = 0;
  std::optional<uint64_t> call_count_;  // If the next costs are those of calls.
};

void CallGraph::Add(const std::filesystem::path& dump) {
  Reader reader(*this);
  std::ifstream file(dump);
  for (std::string line; std::getline(file, line);) reader.Read(line);
}

uint64_t CallGraph::InReps(const std::string& event) const {
  const size_t index = std::ranges::find(events_, event) - events_.begin();
  return index < in_reps_.size() ? in_reps_[index] : 0;
}

uint64_t CallGraph::InstructionsOutsideLibraries() const {
  const size_t index = std::ranges::find(events_, "Ir") - events_.begin();
  uint64_t sum = 0;
  for (const Function& each : functions_) {
    if (each.library) continue;
    for (const auto& [address, costs] : each.costs) sum += costs.at(index);
  }
  return sum;
}

size_t CallGraph::FunctionOf(const std::string& module, const std::string& name) {
  const auto [entry, is_new] = numbers_.try_emplace({module, name}, functions_.size());
  if (is_new) {
    const size_t number = std::ranges::find(modules_, module) - modules_.begin();
    if (number == modules_.size()) modules_.push_back(module);
    const bool nested = name.ends_with("'2");
    functions_.push_back({number,
                          name.substr(0, name.size() - (nested ? 2 : 0)),
                          nested,
                          IsSystemLibrary(module),
                          {}});
  }
  return entry->second;
}

nlohmann::json CallGraph::Json() const {
  using nlohmann::json;
  json functions = json::array(), calls = json::array();
  for (const Function& each : functions_) {
    std::vector<uint64_t> rows;
    for (const auto& [address, costs] : each.costs) {
      rows.push_back(address);
      rows.insert(rows.end(), costs.begin(), costs.end());
    }
    functions.push_back(json::array({each.module, each.name, each.nested, each.library, rows}));
  }
  for (const auto& [key, each] : calls_) {
    const auto& [caller, callee, address] = key;
    calls.push_back(json::array({caller, callee, address, each.count, each.costs}));
  }
  return {{"events", events_},
          {"modules", modules_},
          {"functions", std::move(functions)},
          {"calls", std::move(calls)}};
}

}  // namespace optbench
