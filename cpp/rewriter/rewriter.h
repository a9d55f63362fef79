#pragma once

#include <string>
#include <vector>

#include "rewriter/blocks.h"

namespace optbench {

// The assembly with a counter in every block, and the tables of table_format.h.
std::string WithCounters(const Assembly& assembly, std::vector<Function> functions);

// Assembly for table::kInlineSection.
std::string InlineList(const std::vector<std::string_view>& names);

}  // namespace optbench
