// Slows a program down, so that the host can see whether a clock decides how much work it does.
#pragma once

namespace optbench::runtime {

// From now on, the calling thread runs at a fifth of its speed by every clock. So do its forks.
void BrakeThread();

}  // namespace optbench::runtime
