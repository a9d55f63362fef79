#pragma once

#include <string>
#include <string_view>

namespace optbench {

// Takes the durations, rates and dates out of a program's text, so that the rest can be compared.
// A number is one of those if a unit of time follows it, or a word such as "elapsed" goes before.
std::string WithoutTimes(std::string_view text);

}  // namespace optbench
