#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace optbench {

struct Command {
  std::string guard;  // The path of optbench-guard.
  std::vector<std::string> argv;
  std::vector<std::string> environment;  // KEY=value
  std::string directory;
  bool fixed_addresses = false;
  // Files in place of /dev/null and of the pipe to `on_output`. The last two may be the same.
  std::string stdin_path = {}, stdout_path = {}, stderr_path = {};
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

  void Start();
  // Handles output and the command's end. Returns early if `other` has something to read.
  void Poll(std::chrono::milliseconds timeout, int other = -1);
  // Handles a pipeful of output, if there is any.
  bool ReadOutput();
  void Kill();

  pid_t pid() const { return pid_; }
  bool ended() const { return status_.has_value(); }
  bool succeeded() const { return status_ == 0; }
  int status() const { return status_.value_or(0); }
  std::chrono::nanoseconds cpu_time() const { return cpu_time_; }

 private:
  void ReadReport();

  std::string program_;
  OnOutput on_output_;
  Fd socket_, output_;
  pid_t guard_ = 0, pid_ = 0;
  std::optional<int> status_;
  std::chrono::nanoseconds cpu_time_{};
};

}  // namespace optbench
