// Steers Callgrind, if the program runs under it. Every call does nothing otherwise.
//
// While no thread has a region, instrumentation is off, which is several times faster than merely
// not collecting.
#pragma once

namespace optbench::runtime::callgrind {

// For a process that may start while a region is running.
void Join();
// A thread gets, or gives up, a region. The caller holds a lock.
void AddRegion();
void RemoveRegion();
// The first region starts to run, or the last one stops and its counts are written out.
void StartCounting();
void StopCounting();
// For the calling thread.
void Collect(bool on);

}  // namespace optbench::runtime::callgrind
