// Runs clang with its output and its accesses caught.
#pragma once

#include "compile_cache/runner.h"
#include "compile_cache/step_cache.h"

namespace optbench {

// Thrown for a step that does what the cache cannot repeat.
struct NeedsFullCompile {};

class WatchedCompiler {
 public:
  WatchedCompiler(const Invocation& call, bool killable, const std::string& stdout_path);

  Runner& runner() { return runner_; }

  // The one command that the driver would run. Its flags may come from a config file or the
  // environment too.
  Words Job(Invocation call);
  // What it has printed since the last call.
  std::string TakeMessages();
  // What it has asked for since the last call, other than our own files. Those have `input`.
  Accesses TakeAccesses(const std::string& input);

 private:
  bool IsOurs(Access access, const std::string& name) const;

  std::string compiler_, object_, list_, stdout_;
  Fd notes_, messages_;
  Runner runner_;
};

}  // namespace optbench
