#include "instrument/block_table.h"

#include <algorithm>
#include <cstring>

#include "binary/x86.h"
#include "process/system.h"

namespace optbench {
namespace {

Error Damaged(const std::string& path) {
  return Error(path + " has no block table that this optbench can read. Rebuild it, unstripped.");
}

}  // namespace

BlockTable::BlockTable(const std::string& path) : path_(path), file_(path) {
  for (Bytes rest = file_.Section(table::kSection); !rest.empty();) {
    table::Function header{};
    std::memcpy(&header, rest.data(), std::min(sizeof header, rest.size()));
    const size_t blocks_at = sizeof header + header.name_size;
    if (header.magic != table::kMagic || blocks_at > rest.size() ||
        header.block_count > (rest.size() - blocks_at) / sizeof(table::Block)) {
      throw Damaged(path);
    }
    const Bytes blocks = rest.subspan(blocks_at, header.block_count * sizeof(table::Block));
    functions_.push_back({header, blocks, {}});
    rest = rest.subspan(blocks_at + blocks.size());
  }
  std::sort(functions_.begin(), functions_.end(), [](const Function& a, const Function& b) {
    return a.header.counters < b.header.counters;
  });
}

const Weights& BlockTable::WeightsOf(uint64_t counter) {
  const auto after = std::partition_point(
      functions_.begin(), functions_.end(),
      [&](const Function& function) { return function.header.counters <= counter; });
  if (after == functions_.begin()) throw Damaged(path_);
  Function& function = after[-1];
  const size_t index = (counter - function.header.counters) / sizeof(uint64_t);
  if (index >= function.header.block_count) throw Damaged(path_);
  function.weights.resize(function.header.block_count);
  std::optional<Weights>& weights = function.weights[index];
  if (!weights) weights = Weigh(function, index);
  return *weights;
}

Weights BlockTable::Weigh(const Function& function, size_t index) const {
  table::Block block{};
  std::memcpy(&block, &function.blocks[index * sizeof block], sizeof block);
  uint64_t instructions = 0, loads = 0, stores = 0, branches = 0;
  for (const auto& [start, end] :
       {std::pair(block.start, block.probe_start), std::pair(block.probe_end, block.end)}) {
    Bytes code = file_.Code(function.header.code + start, end - start);
    if (code.size() != end - start) throw Damaged(path_);
    while (!code.empty()) {
      const std::optional<x86::Instruction> instruction = x86::Decode(code);
      if (!instruction) throw Damaged(path_);
      using enum x86::Flow;
      const x86::Flow flow = instruction->flow;
      instructions += 1;
      loads += instruction->loads;
      stores += instruction->stores;
      branches += flow == kConditional || flow == kJump || flow == kCall || flow == kReturn;
      code = code.subspan(instruction->length);
    }
  }
  return {instructions, loads, stores, branches, block.spills, block.reloads};
}

}  // namespace optbench
