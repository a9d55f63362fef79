// Slows a program down, so that the host can see whether a clock decides how much work it does.
#pragma once

namespace optbench::runtime {

// From now on, the calling thread runs at a fifth of its speed by every clock. So do its forks.
void BrakeThread();
// Holds a braked thread for as long as is due. A timer calls this too.
void Hold();

}  // namespace optbench::runtime
