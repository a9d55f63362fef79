// Steers Callgrind, if the program runs under it. Every call does nothing otherwise.
//
// Outside regions its instrumentation is off for the whole process, which is several times faster
// than merely not collecting. While a region runs, threads whose own region is paused stop
// collecting.
#pragma once

namespace optbench::runtime::callgrind {

// For a process that starts, or is forked, while a region may be running.
void Join();
void Instrument(bool on);
// For the calling thread.
void Collect(bool on);
// Writes out and clears the counts of the process.
void Dump();

}  // namespace optbench::runtime::callgrind
