// What Process and optbench-guard say to each other over the guard's socket.
#pragma once

#include <sys/socket.h>

namespace optbench::guard {

constexpr int kSocket = 3;

enum Option : int {
  kFixedAddresses = 1,
  kWatchTasks = 2,       // With base/task_filter.h. kForked brings the listener, if there is one.
  kWaitForChildren = 4,  // For kChildSeconds after the command has ended.
  kBuilds = 8,           // Its trace is for base/step_notes.h.
  kHasSteps = 16,
  kNoteWaits = 32,
  kNotePeak = 64,  // Keeps the guard's own memory out of the command's peak.
  kReportExecs = 128,
};
constexpr int kChildSeconds = 2;

// After each of the first four, the guard waits for one byte before it lets the task go on.
enum Event : int { kForked, kTaskStarts, kTaskLacksRuntime, kExecuted, kCannotStart, kExited };

struct Report {
  Event event;
  int value;  // A task's id, an errno or a wait status.
  long cpu_microseconds = 0;
  bool waited_in_vain = false;
  long waited = 0;          // With kNoteWaits, as in base/waiting.h.
  int granted = 0;          // With kForked: the Options that the kernel has allowed.
  long peak_kibibytes = 0;  // Of the process that held the most.
};

// A Report as sendmsg and recvmsg take it, with room for a descriptor.
struct Envelope {
  Report report{};
  struct {
    size_t size = CMSG_LEN(sizeof(int));
    int level = SOL_SOCKET, type = SCM_RIGHTS, descriptor = -1;
  } enclosed = {};
  iovec contents{&report, sizeof report};
  msghdr message{nullptr, 0, &contents, 1, &enclosed, sizeof enclosed, 0};
};

}  // namespace optbench::guard
