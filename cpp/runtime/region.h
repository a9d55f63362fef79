// The part of a case that counts. Every call is per thread and idempotent.
//
// Threads that never begin a region are helpers. They, and child processes, count for as long as
// any region is running.
#pragma once

#include <cstdint>

namespace optbench::runtime {

void StartRegions();

// Stops counting this thread as a helper. `shared` says that other threads will run regions at the
// same time.
void PrepareRegion(bool shared);
void BeginRegion();
void PauseRegion();
void ResumeRegion();
// Call PauseRegion first, to keep the work of finding `iterations` out of the counts.
void EndRegion(int64_t iterations);

}  // namespace optbench::runtime
