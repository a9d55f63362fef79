// The part of a case that counts. Every call is per thread and idempotent.
//
// Threads that never begin a region are helpers. They, and child processes, count for as long as
// any region is running.
#pragma once

#include <cstdint>

namespace optbench::runtime {

void StartRegions();
// For a forked child that takes over from its parent.
void AdoptRegions();

// Stops counting this thread as a helper. With `apart`, events are counted only in this thread and
// what it starts: for when other threads run regions too.
void PrepareRegion(bool apart);
// Fails if perf would miss a helper of `threads` regions that are apart. None may have begun.
void RefuseEarlierHelpers(int threads);
void BeginRegion();
void PauseRegion();
void ResumeRegion();
// Call PauseRegion first, to keep the work of finding `iterations` out of the counts.
void EndRegion(int64_t iterations, bool missed_a_pause = false);

// For a region that is entered many times and ends with the process. They wait for the host only
// where there are helpers.
void EnterRegion();
void LeaveRegion();
// False in a child.
bool HasRegions();
// Whether what this thread does now counts, in a region of its own or as a helper.
bool InRegion();
// Before a thread is started.
void ExpectHelper();

}  // namespace optbench::runtime
