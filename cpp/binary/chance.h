// The calls that can make two runs of a program differ, although its input is the same.
#pragma once

#include <cstdint>

namespace optbench {

// In rising order of what it takes to show that a count does not depend on them.
enum class Chance {
  kNone,
  kEachRun,     // Such as random numbers, a process's id, or the order in which threads run.
  kClock,       // The same, but it may also set how much work is done.
  kEachSecond,  // The time of day, whose seconds are the same for runs that follow closely.
};

// `name` is the NameHash of a library function's symbol.
Chance ChanceOfCalling(uint64_t name);

}  // namespace optbench
