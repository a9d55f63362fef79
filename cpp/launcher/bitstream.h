// Reads the container of LLVM's bitcode: https://llvm.org/docs/BitCodeFormat.html
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace optbench {

struct BitRecord {
  uint64_t block = 0, code = 0;
  std::vector<uint64_t> operands;
  std::string_view blob;
};

// Visits the records of those blocks that `enters` accepts. Throws Error for anything but bitcode.
void ReadBitstream(std::string_view bytes, const std::function<bool(uint64_t block)>& enters,
                   const std::function<void(BitRecord&)>& visit);

}  // namespace optbench
