// A libFuzzer target for the assembly reader.
#include <cstdint>
#include <cstdlib>

#include "instrument/assembly.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const char* next = text.data();
  for (const optbench::Line& line : optbench::ReadAssembly(text).lines) {
    // The rewriter copies the lines in order, and cuts a branch at its symbol.
    const auto is_inside = [&](std::string_view part) {
      return part.empty() || (part.begin() >= line.text.begin() && part.end() <= line.text.end());
    };
    if (line.text.empty() || line.text.data() < next || !is_inside(line.symbol) ||
        !is_inside(line.got_symbol)) {
      std::abort();
    }
    next = line.text.data() + line.text.size();
  }
  if (next > text.data() + size) std::abort();
  return 0;
}
