#include "binary/block_table.h"

#include <algorithm>
#include <cstring>

#include "base/system.h"

namespace optbench {
namespace {

constexpr size_t kLongestJump = 5;

Error Damaged(const std::string& path) {
  return Error(path + " has no block table that this optbench can read. Rebuild it, unstripped.");
}

// Records are not aligned.
template <typename Value>
Value At(Bytes bytes, size_t index) {
  Value value{};
  std::memcpy(&value, &bytes[index * sizeof value], sizeof value);
  return value;
}

// Catch2 and doctest are compiled with the tests, and read the clock only for their reports.
bool IsOfAHarness(std::string_view function) {
  return std::ranges::any_of(std::array{"_ZN5Catch", "_ZNK5Catch", "_ZN7doctest", "_ZNK7doctest"},
                             [&](const char* prefix) { return function.starts_with(prefix); });
}

// They do for a pointer what a call does, where speculation must not.
bool IsRetpoline(std::string_view function) {
  return function.starts_with("__llvm_retpoline_") || function.starts_with("__llvm_lvi_thunk_") ||
         function.starts_with("__x86_indirect_thunk");
}

size_t MarksBefore(Bytes blocks, size_t index) {
  size_t marks = 0;
  for (size_t i = 0; i < index; ++i) {
    const auto block = At<table::BlockRecord>(blocks, i);
    marks += size_t{block.spills} + block.reloads;
  }
  return marks;
}

}  // namespace

BlockTable::BlockTable(const std::string& path) : path_(path), file_(path) {
  for (Bytes rest = file_.Section(table::kSection); !rest.empty();) {
    const FunctionEntry& function = functions_.emplace_back(ReadFunction(rest));
    const auto last = At<table::BlockRecord>(function.blocks, function.header.block_count - 1);
    ranges_.emplace_back(function.header.code, function.header.code + last.end);
  }
  std::sort(functions_.begin(), functions_.end(),
            [](const FunctionEntry& a, const FunctionEntry& b) {
              return a.header.counters < b.header.counters;
            });
  std::sort(ranges_.begin(), ranges_.end());
  file_.ForEachSymbol([&](const Symbol& symbol) {
    if (symbol.ifunc || (symbol.exported && Covers(symbol.address))) {
      exports_.insert(table::NameHash(symbol.name));
    }
    if (symbol.ifunc) ifuncs_.insert(table::NameHash(symbol.name));
  });
  file_.ForEachImport([&](std::string_view name) { imports_.insert(table::NameHash(name)); });
}

BlockTable::FunctionEntry BlockTable::ReadFunction(Bytes& rest) {
  const auto take = [&](size_t count, size_t size) {
    if (count > rest.size() / size) throw Damaged(path_);
    return std::exchange(rest, rest.subspan(count * size)).first(count * size);
  };
  FunctionEntry function{
      At<table::FunctionHeader>(take(1, sizeof(table::FunctionHeader)), 0), {}, {}, {}, {}};
  const table::FunctionHeader& header = function.header;
  if (header.magic != table::kMagic + table::kVersion || header.block_count == 0 ||
      !ArchitectureOf(file_)) {
    throw Damaged(path_);
  }
  const Bytes name = take(header.name_size, 1);
  function.name = {reinterpret_cast<const char*>(name.data()), name.size()};
  function.blocks = take(header.block_count, sizeof(table::BlockRecord));
  function.callees = take(header.block_count, sizeof(uint64_t));
  function.marks = take(MarksBefore(function.blocks, header.block_count), sizeof(uint32_t));
  return function;
}

bool BlockTable::Covers(uint64_t address) const {
  const auto after = std::partition_point(
      ranges_.begin(), ranges_.end(), [&](const auto& range) { return range.first <= address; });
  return after != ranges_.begin() && address < after[-1].second;
}

bool BlockTable::Calls(const std::string& name) const {
  const uint64_t hash = table::NameHash(name);
  for (const FunctionEntry& function : functions_) {
    for (size_t i = 0; i < function.callees.size() / sizeof hash; ++i) {
      if (At<uint64_t>(function.callees, i) == hash) return true;
    }
  }
  return false;
}

std::string_view BlockTable::NameOf(uint64_t callee) {
  if (names_.empty()) {
    const auto add = [&](std::string_view name) { names_.emplace(table::NameHash(name), name); };
    file_.ForEachImport(add);
    file_.ForEachSymbol([&](const Symbol& symbol) {
      if (!Covers(symbol.address)) add(symbol.name);
    });
  }
  return names_[callee];
}

bool BlockTable::Defines(uint64_t name) {
  if (own_.empty()) {
    for (const FunctionEntry& function : functions_) own_.insert(table::NameHash(function.name));
    file_.ForEachSymbol([&](const Symbol& alias) {
      if (alias.function && Covers(alias.address)) own_.insert(table::NameHash(alias.name));
    });
  }
  return own_.contains(name);
}

uint64_t BlockTable::WayOut(const Instruction& branch, uint64_t address, uint64_t name) {
  if (branch.flow != Flow::kCall && branch.flow != Flow::kJump) return 0;
  if (branch.direct ? Covers(address + branch.distance) : name == table::NameHash(table::kOwnLabel))
    return 0;
  if (!name || ifuncs_.contains(name)) return table::NameHash(kThroughPointer);
  // A static function may have the name of one that another file takes from a library.
  return !branch.direct && Defines(name) && !imports_.contains(name) ? 0 : name;
}

const LinkedBlock& BlockTable::BlockOf(uint64_t id) {
  if (const auto found = blocks_.find(id); found != blocks_.end()) return found->second;
  const uint64_t counter = id * sizeof(uint64_t);
  const auto after = std::partition_point(
      functions_.begin(), functions_.end(),
      [&](const FunctionEntry& function) { return function.header.counters <= counter; });
  if (after == functions_.begin()) throw Damaged(path_);
  const FunctionEntry& function = after[-1];
  const size_t index = (counter - function.header.counters) / sizeof(uint64_t);
  if (index >= function.header.block_count) throw Damaged(path_);
  return blocks_[id] = Decode(function, index);
}

LinkedBlock BlockTable::Decode(const FunctionEntry& function, size_t index) {
  const auto stored = At<table::BlockRecord>(function.blocks, index);
  const uint64_t base = function.header.code;
  LinkedBlock block{};
  block.function = function.name;
  block.function_address = base;
  block.start = base + stored.start;
  block.probe_start = base + stored.probe_start;
  block.probe_end = base + stored.probe_end;
  block.end = base + stored.end;

  const auto decode = [&](Bytes code) {
    const auto instruction = ArchitectureOf(file_)->decode(code);
    if (!instruction) throw Damaged(path_);
    return *instruction;
  };
  std::vector<uint64_t> addresses;
  uint64_t loads = 0, stores = 0, branches = 0;
  const auto named = At<uint64_t>(function.callees, index);
  Instruction last{};
  for (const auto& [start, end] :
       {std::pair(block.start, block.probe_start), std::pair(block.probe_end, block.end)}) {
    const Bytes code = file_.Code(start, end - start);
    if (code.size() != end - start) throw Damaged(path_);
    for (size_t at = 0; at < code.size(); at += last.length) {
      last = decode(code.subspan(at));
      addresses.push_back(start + at);
      // A linker that makes a jump shorter puts a nop after it, so it may not be the last.
      if (last.flow != Flow::kNext) block.way_out = WayOut(last, start + at, named);
      block.reps += last.repeats;
      loads += last.loads;
      stores += last.stores;
      if (last.by_chance || last.flow == Flow::kSystemCall) block.chance = Chance::kClock;
      branches += last.flow == Flow::kConditional || last.flow == Flow::kJump ||
                  last.flow == Flow::kCall || last.flow == Flow::kReturn;
    }
  }
  block.weights = {addresses.size(), loads, stores, branches, stored.spills, stored.reloads};

  if (addresses.empty()) {  // The taken side of a conditional tail call.
    addresses.push_back(block.end);
    last = decode(file_.Code(block.end, kLongestJump));
    block.way_out = WayOut(last, block.end, named);
  }
  if (block.way_out && last.flow != Flow::kNext && (last.direct || !Defines(named))) {
    block.callee = named;
  }
  if (last.flow == Flow::kReturn && IsRetpoline(function.name)) {
    block.way_out = table::NameHash(kThroughPointer);
  }
  block.chance = std::max(block.chance, ChanceOfCalling(block.callee));
  if (IsOfAHarness(function.name)) block.chance = Chance::kNone;
  const size_t marks = size_t{stored.spills} + stored.reloads;
  const size_t first_mark = marks ? MarksBefore(function.blocks, index) : 0;
  for (size_t i = 0; i < marks; ++i) {
    (i < stored.spills ? block.spills : block.reloads)
        .push_back(addresses.at(At<uint32_t>(function.marks, first_mark + i)));
  }
  return block;
}

}  // namespace optbench
