#pragma once

#include <string>

#include "base/fd.h"
#include "command/invocation.h"

namespace optbench {

// Thrown when the compiler failed. It has already said why.
struct CompilerFailed {};

// Runs commands, one at a time.
class Runner {
 public:
  // Only commands in a process group of their own can be killed.
  explicit Runner(bool killable = false, std::string stdout_path = "")
      : killable_(killable), stdout_path_(std::move(stdout_path)) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // Before any command: has them write their accesses (see watcher.h) and their stderr to these.
  void Watch(const Fd& notes, const Fd& messages) { notes_ = &notes, messages_ = &messages; }

  // Promises that every later command is one of `compiler`. A distribution's clang takes as long to
  // load LLVM as to compile a small file, so it is loaded once and forked.
  void KeepLoaded(const std::string& compiler);

  void Call(const Words& command);

  void Start(const Words& command);
  // Becomes readable when the command has ended.
  const Fd& channel() const { return channel_; }
  // With all that it has started.
  void Kill() const;
  void Wait();
  // After Wait: throws if the command failed.
  void Check() const;

 private:
  void Spawn(Words command, Words environment, const Fd* inherited);

  bool killable_;
  std::string stdout_path_;
  const Fd *notes_ = nullptr, *messages_ = nullptr;
  bool loaded_ = false;
  pid_t pid_ = 0;  // Of the fork server, or else of the command.
  Fd channel_;
  std::string program_;  // Of the latest command.
  int status_ = 0;
};

}  // namespace optbench
