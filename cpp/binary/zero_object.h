#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace optbench {

struct ZeroSection {
  std::string name;
  uint64_t flags, size;
  std::string symbol;  // A local one at its start, unless this is empty.
};

// Writes a relocatable 64-bit ELF file whose sections hold only zeros.
void WriteZeroObject(const std::string& path, int machine,
                     const std::vector<ZeroSection>& sections);

}  // namespace optbench
