// What goes just before and just after a timed region, outside all clocks and counters.
#pragma once

#include <cstdint>

namespace optbench::runtime {

// If other variants share the CPU, these wait until each has come as far.
void StartTogether();
void EndTogether();
// The same for a benchmark's slices, but only one runs until the next call.
void TakeTurn(int slice);

// The second gives the time for which this thread has slept since the first.
void WatchForWaits();
int64_t Waited();

}  // namespace optbench::runtime
