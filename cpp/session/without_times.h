#pragma once

#include <string>
#include <string_view>

namespace optbench {

// Sets the durations, rates and dates in a program's text apart, so that the rest can be compared.
// A number is one of those if a unit of time follows it, or a word such as "elapsed" goes before.
// Gives "REST:TIME,TIME,...", with a digest of each part, or nothing for no or too many times.
std::string DigestWithoutTimes(std::string_view text);

}  // namespace optbench
