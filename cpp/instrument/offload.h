// Has a cluster's worker generate code. compiler_opt/building/offloading.py has the protocol.
#pragma once

#include "instrument/watched_compiler.h"

namespace optbench {

// With a cluster, a build runs more commands than this machine has cores. So each holds one until
// it exits, except while it waits for a worker.
void WaitForCore();
bool HasCluster();

// Whether a worker has done what Generate() would do with this call, whose source is IR.
bool Offload(WatchedCompiler& compiler, const Invocation& call, bool served);

// The worker's part. It is served if an advisor is in the environment. False, with the reason on
// stderr, if the output may be another than the sender would get.
bool RunOffloaded(const Invocation& job);

}  // namespace optbench
