#pragma once

#include "harness/sample_log.h"

namespace optbench {

// Measures one run of a program, whole, as case 0.
void RunCommand(const Job& job, SampleLog& log);

}  // namespace optbench
