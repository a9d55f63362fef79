#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "binary/elf_file.h"
#include "instrument/table_format.h"

namespace optbench {

constexpr std::array<const char*, 6> kExactCounters = {"instructions", "loads",  "stores",
                                                       "branches",     "spills", "reloads"};
using Weights = std::array<uint64_t, kExactCounters.size()>;

// Says what one execution of each block of a linked module is worth.
class BlockTable {
 public:
  explicit BlockTable(const std::string& path);

  // For the block whose counter has this link-time address.
  const Weights& WeightsOf(uint64_t counter);

 private:
  struct Function {
    table::Function header;
    Bytes blocks;
    std::vector<std::optional<Weights>> weights;  // Decoded on first use: most blocks never run.
  };

  Weights Weigh(const Function& function, size_t index) const;

  std::string path_;
  ElfFile file_;
  std::vector<Function> functions_;  // By counter address.
};

}  // namespace optbench
