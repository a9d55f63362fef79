#include "base/step_notes.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <filesystem>

#include "base/fd.h"
#include "base/file_trace.h"

namespace optbench {
namespace {

using enum FileTrace::Use;

std::string Normal(const std::string& path) {
  return path.find("/.") == path.npos ? path
                                      : std::filesystem::path(path).lexically_normal().string();
}

}  // namespace

StepNotes::StepNotes(std::string folder, bool splits)
    : folder_(std::move(folder)), splits_(splits) {}

std::shared_ptr<StepNotes::OpenStep> StepNotes::NewStep(pid_t leader) const {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);  // The clock of file systems.
  const std::string start = std::to_string(now.tv_sec * 1'000'000'000L + now.tv_nsec);
  return std::make_shared<OpenStep>(
      OpenStep{leader, folder_ + "/" + start + "-" + std::to_string(leader)});
}

void StepNotes::Adopt(pid_t task, pid_t parent) {
  if (!parent) command_ = NewStep(task);
  steps_[task] = parent ? steps_.at(parent) : command_;
}

void StepNotes::Runs(pid_t task, const std::string& program) {
  if (splits_ && steps_.at(task) == command_ && task != command_->leader &&
      (program == "/bin/sh" || program.ends_with("/optbench-launcher"))) {
    steps_[task] = NewStep(task);
  }
}

bool StepNotes::IsNews(pid_t task, char use, const std::string& path) {
  OpenStep& step = *steps_.at(task);
  if (splits_ && &step == command_.get()) {  // The build tool looks at its files anew every time.
    if (use == kOverwrites) made_by_tool_.insert(Normal(path));
    if (use != kStarted && use != kTraces) return false;
  }
  const bool only_reads = use == kReads || use == kLooks;
  return !(only_reads && made_by_tool_.contains(Normal(path))) &&
         step.noted.insert(use + path).second;
}

void StepNotes::Add(pid_t task, std::string_view note) { steps_.at(task)->notes += note; }

void StepNotes::End(pid_t task, bool succeeded) {
  const auto ended = steps_.extract(task);
  if (!ended || ended.mapped()->leader != task) return;
  OpenStep& step = *ended.mapped();
  if (!succeeded) step.notes += std::string{kUnknown, '-', ' ', '\0'};
  const Fd file(open(step.file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  const auto size = static_cast<ssize_t>(step.notes.size());
  // Without its notes, nothing would ever have the step done again.
  if (write(file.get(), step.notes.data(), size) != size ||
      std::rename(step.file.c_str(), (step.file + ".notes").c_str()) != 0) {
    _exit(1);
  }
}

void StepNotes::EndAll() {
  while (!steps_.empty()) End(steps_.begin()->first, false);
}

}  // namespace optbench
