// Sorts the notes of a build's trace by step, for compiler_opt/cache/steps.py.
//
// Each step leaves a file START-PID.notes when it ends. START is in nanoseconds. A note that the
// step has made before is left out.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>

namespace optbench {

class StepNotes {
 public:
  // With `splits`, the command is a build tool, and each shell or launcher that it runs is a step.
  // Without, all of it is one step.
  StepNotes(std::string folder, bool splits);

  // False until the task's parent has reported it.
  bool Knows(pid_t task) const { return steps_.contains(task); }
  // The command itself has no parent here, and gives 0.
  void Adopt(pid_t task, pid_t parent);
  void Runs(pid_t task, const std::string& program);
  // Whether a note with this use and path is worth making.
  bool IsNews(pid_t task, char use, const std::string& path);
  void Add(pid_t task, std::string_view note);
  void End(pid_t task, bool succeeded);
  // What is still running counts as failed.
  void EndAll();

 private:
  struct OpenStep {
    pid_t leader;
    std::string file, notes = {};
    std::unordered_set<std::string> noted = {};
  };

  std::shared_ptr<OpenStep> NewStep(pid_t leader) const;

  std::string folder_;
  bool splits_;
  std::shared_ptr<OpenStep> command_;
  std::unordered_map<pid_t, std::shared_ptr<OpenStep>> steps_;  // By task.
  std::unordered_set<std::string> made_by_tool_;                // Such as Ninja's response files.
};

}  // namespace optbench
