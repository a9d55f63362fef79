#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/process.h"
#include "base/system.h"
#include "pmu/events.h"
#include "runtime/rota.h"
#include "session/block_counts.h"
#include "session/callgrind_dumps.h"
#include "session/output.h"
#include "session/shared.h"

namespace optbench {

// What to run, and what to count in it.
struct Job {
  Command command;
  std::string runtime;                // The path of the library to preload.
  std::vector<std::string> emulator;  // qemu-user and its options, for a program of another CPU.
  std::string callgrind;              // Its executable, to count with it.
  std::vector<std::string> counters;  // What the pass asks for, by our names.
  bool count_blocks = false;
  bool profile = false;                // Whether samples say which blocks ran.
  std::optional<int> exit_status = 0;  // That means success. Nothing: any.
  std::vector<std::string> event_names;
  std::vector<Event> events;
  std::vector<int> cpus;
  std::vector<std::string> own_paths;            // Of its build, which do not count as output.
  double timeout = 0;                            // Seconds, for each case.
  std::function<void()> check_interrupt;         // Throws to give up.
  std::shared_ptr<Shared<protocol::Rota>> rota;  // If other variants run meanwhile.
  int seat = 0;
  int heap_padding = 0;
  bool is_serial = false;  // It is known to need one CPU only, and is pinned to one.
  bool braked = false;     // See runtime/brake.h.

  bool counts(std::string_view counter) const { return std::ranges::count(counters, counter) > 0; }
  bool counts_allocations() const { return counts("allocations") || counts("allocated_bytes"); }
};

// Why a case has no sample.
struct Failure {
  std::string status, message;
};

// For a wait status.
Failure FailureOfStatus(int status);

// One start of a measured program, and the host's side of runtime/protocol.h.
class Session {
 public:
  // The last three are counted when the process has ended.
  enum class Scope {
    kNothing,
    kLoops,
    kForkedLoops,
    kTimedLoops,
    kSlices,
    kTests,
    kForkedTests,
    kMarks,
    kUnitTest,
    kProcess
  };

  // For kMarks, `mark` is the name of the region that counts. To time several at once, it has a
  // NUL before each name.
  Session(const Job& job, const std::vector<std::string>& arguments, Scope scope,
          std::string mark = "");

  // Waits a moment for a message that concerns the harness, whose sender then waits for Reply().
  std::optional<protocol::Message> Next();
  void Reply(int64_t value = 0);

  protocol::Control& control() { return *control_; }
  const Process& process() const { return process_; }
  bool ended() const { return process_.ended(); }
  // Times are taken only when nothing else is counted.
  bool timed() const {
    return !job_.count_blocks && !dumps_ && job_.events.empty() && !job_.counts_allocations() &&
           !job_.counts("peak_memory");
  }
  // For a timed case's `real_time` and `cpu_time`. On one CPU, that is without other tasks' time.
  nlohmann::json Times(double real, double cpu, double waited) const;
  void RestartTimeout();
  // What went wrong, once the process has ended.
  std::optional<Failure> failure() const;
  // The same for a fork that stood in for it, and ended with this wait status.
  std::optional<Failure> failure(int status) const;
  // The end of the program's output, for a message.
  std::string OutputTail();
  void ClearOutput() { output_.ClearTail(); }
  const Output& output() const { return output_; }

  // The names that optbench_begin() got, if none was to count.
  const std::vector<std::string>& marks_seen() const { return marks_seen_; }

  std::chrono::steady_clock::time_point started() const { return started_; }

  void DropCounts();
  // Makes a sample of the counts since the last call of either, each divided by `iterations`.
  std::optional<Failure> TakeCounts(int64_t iterations, nlohmann::json& sample);

 private:
  using Clock = std::chrono::steady_clock;

  Command Prepare(const std::vector<std::string>& arguments);
  void PreloadRuntime(Command& command);
  bool Handle(const protocol::Message& message);
  void AddReading(const Reading& reading);
  Chance UpdateChance();
  bool has_one_cpu() const { return timed() && job_.is_serial; }
  void FinishProcess();
  void CheckLimits();
  void Stop(Failure why);

  const Job& job_;
  Scope scope_;
  std::string mark_;
  Clock::time_point started_;
  std::vector<std::string> marks_seen_;
  Shared<protocol::Control> control_;
  Pipe messages_, replies_;
  Fd runtime_;
  BlockCounts blocks_;
  std::unique_ptr<CallgrindDumps> dumps_;
  CounterGroup process_group_;
  Reading events_{{}, 0, true};
  Output output_;
  uint64_t offset_at_fork_ = 0;
  Chance chance_ = Chance::kNone, chance_at_fork_ = Chance::kNone;
  uint32_t lanes_seen_ = 1;  // The first thread's, and all up to the end of the latest fork.
  bool hooked_ = false, after_fork_ = false;
  std::optional<Failure> stopped_;  // Why we killed it.
  Clock::time_point deadline_, next_check_, counting_since_ = Clock::now();
  Process process_;  // Last, so that it ends before what it uses goes away.
};

}  // namespace optbench
