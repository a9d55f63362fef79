// Cuts assembly into statements as GNU as does. GCC passes inline assembly on as it was typed.
#pragma once

#include <string_view>
#include <vector>

namespace optbench {

// Each label and each statement by itself, without comments, but for #APP and #NO_APP. A macro's
// definition and a repeated block stay in one piece, since a label in them would be defined twice.
std::vector<std::string_view> GnuStatements(std::string_view text);

}  // namespace optbench
