#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/guard.h"

namespace optbench {

struct Command {
  std::string guard;  // The path of optbench-guard.
  std::vector<std::string> argv;
  std::vector<std::string> environment;  // KEY=value
  std::string directory;
  int options = 0;  // Of guard::Option.
  // Files in place of /dev/null and of the pipe to `on_output`. The last two may be the same.
  std::string stdin_path = {}, stdout_path = {}, stderr_path = {};
  std::string trace = {};  // A file for the notes of base/file_trace.h.
};

// "SIGSEGV" or "exit status 3", for a wait status.
std::string DescribeStatus(int status);

// A command and all that it starts. None of it outlives this object.
class Process {
 public:
  using OnOutput = std::function<void(std::string_view)>;

  // The process exists from here on, so that counters can be attached, but waits for Start().
  // `on_output` gets its stdout and stderr.
  Process(const Command& command, OnOutput on_output);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void Start() { Continue(); }
  // Lets stopped_task() go on.
  void Continue();
  // Handles output and the command's end. Returns early if `other` or the listener has
  // something to read.
  void Poll(std::chrono::milliseconds timeout, int other = -1);
  // Handles a pipeful of output, if there is any.
  bool ReadOutput();
  void Kill();
  // The most bytes that it has held so far. Once it has ended, that it or one child held. 0 if the
  // kernel does not say.
  int64_t PeakMemory() const;

  pid_t pid() const { return pid_; }
  const Fd& listener() const { return listener_; }
  // The task that waits for us to review it, where there is no listener.
  const guard::Report* stopped_task() const {
    const bool stopped =
        last_.event == guard::kTaskStarts || last_.event == guard::kTaskLacksRuntime;
    return stopped ? &last_ : nullptr;
  }
  bool has_fixed_addresses() const { return granted_ & guard::kFixedAddresses; }
  bool watches_tasks() const { return granted_ & guard::kWatchTasks; }
  bool counts_execs() const { return granted_ & guard::kReportExecs; }
  int execs() const { return execs_; }  // With its own.
  bool ended() const { return last_.event == guard::kExited; }
  // These say how it ended.
  int status() const { return last_.value; }
  std::chrono::microseconds cpu_time() const {
    return std::chrono::microseconds(last_.cpu_microseconds);
  }
  std::chrono::nanoseconds waited() const { return std::chrono::nanoseconds(last_.waited); }
  bool waited_in_vain() const { return last_.waited_in_vain; }

 private:
  void ReadReport();

  std::string program_;
  OnOutput on_output_;
  Fd socket_, output_, listener_;
  pid_t guard_ = 0, pid_ = 0;
  int granted_ = 0, execs_ = 0;
  guard::Report last_{};
};

}  // namespace optbench
