// What Process and optbench-guard say to each other over the guard's socket.
#pragma once

namespace optbench::guard {

constexpr int kSocket = 3;

// The guard sends kForked and waits for one byte. Then the command starts.
enum Event : int { kForked, kCannotStart, kExited };

struct Report {
  Event event;
  int value;  // The pid, an errno or a wait status.
  long cpu_microseconds;
};

}  // namespace optbench::guard
