// What goes just before and just after a timed region, outside all clocks and counters.
#pragma once

namespace optbench::runtime {

// If other variants share the CPU, these wait until each has come as far.
void StartTogether();
void EndTogether();
// The same for a benchmark's slices, but only one runs until the next call.
void TakeTurn(int slice);

// Add the time for which this thread sleeps between them to Control::waited.
void WatchForWaits();
void NoteWaits();

}  // namespace optbench::runtime
