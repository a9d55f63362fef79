// Checks the threads and processes that get counters against those that the kernel starts.
//
// A task that the runtime does not see start would share its creator's counters, or have none. An
// instrumented module that starts without the runtime says so through the same listener.
#pragma once

#include <string>

#include "base/process.h"
#include "runtime/protocol.h"

namespace optbench {

// Answers a request from base/task_filter.h, if one is waiting. Returns why the counts would be
// wrong from here on, or nothing.
std::string ReviewTask(Process& process, protocol::Control& control, bool emulated);

}  // namespace optbench
