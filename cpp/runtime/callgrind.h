// Steers Callgrind, if the program runs under it. Every call does nothing otherwise.
//
// While no thread has a region, instrumentation is off, which is several times faster than merely
// not collecting. A thread that pauses stops its own collecting. It cannot stop that of helpers, so
// only a process that has helpers writes a dump at each end of a pause.
#pragma once

namespace optbench::runtime::callgrind {

// For every process that has the runtime.
void Join();

// The caller of these five holds a lock.
// A thread gets, or gives up, a region. The last one writes out the counts.
void AddRegion();
void RemoveRegion();
// The first region starts to run, or the last one stops.
void StartCounting();
void StopCounting();
// Before a thread is started.
void ExpectHelper();

// For the calling thread.
void Collect(bool on);

}  // namespace optbench::runtime::callgrind
