#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "binary/block_table.h"
#include "runtime/protocol.h"

namespace optbench {

// What ran in a region.
struct Executions {
  Weights total{};
  uint64_t external_calls = 0;
  uint64_t longest_block = 0;  // In instructions.
  // The calls that may have left instrumented code, by NameHash, but for those that end a region.
  std::map<uint64_t, uint64_t> calls;
  std::map<std::string, std::vector<uint64_t>> profile;  // By module: a block's id, its count, ...

  // Hashes of the calls in an iteration and of their names alone, or 0 if there are none.
  uint64_t CallsHash(int64_t iterations) const;
  uint64_t CalleesHash() const;
};

// Reads the lanes of a measured program (see runtime/lanes.h) and adds up what they counted.
class BlockCounts {
 public:
  static constexpr uint32_t kNoLane = 0;

  explicit BlockCounts(const Fd& memory) : memory_(memory) {}

  void AddExtent(const protocol::Message& extent);
  void EndLane(uint32_t lane) { ended_lanes_.insert(lane); }

  // Each deals with what was counted since the last call of any of them. `waiting` is the lane of
  // a thread that waits for us, which can therefore be cleared.
  void KeepAll(uint32_t waiting);
  void DropAll(uint32_t waiting);
  void DropOthers(uint32_t waiting);
  void KeepOwn(uint32_t waiting);
  // Drops what the lane has counted so far, and nothing that it counts later.
  void KeepFromNow(uint32_t waiting);

  // Stops reading the extents from this offset on.
  void Forget(uint64_t first_offset);

  // All that was kept since the last call. `marks` of its calls were those of optbench.h.
  Executions Take(uint64_t marks = 0);

  // The most that any block has called on since the last call, in a region or not.
  Chance TakeChance();

 private:
  static constexpr uint64_t kPage = 4096;
  using Page = std::array<uint64_t, kPage / sizeof(uint64_t)>;

  struct Extent {
    BlockTable* table;
    uint64_t address, size;
    uint32_t lane;
    pid_t pid;
    // A running thread would overwrite a counter that we cleared, so we remember what we saw.
    std::unordered_map<uint64_t, Page> seen;
  };

  void Sweep(uint32_t waiting, bool keep_own, bool keep_others);
  void Read(uint64_t offset, Extent& extent, bool keep, bool still);

  const Fd& memory_;
  std::map<std::string, BlockTable> tables_;
  std::map<uint64_t, Extent> extents_, parked_;  // By offset in the memory file.
  std::unordered_set<uint32_t> ended_lanes_, kept_lanes_;
  std::map<BlockTable*, std::map<uint64_t, uint64_t>> kept_;  // Executions by block id.
  Chance chance_ = Chance::kNone;
};

}  // namespace optbench
