#include "session/session.h"

#include <sys/wait.h>

#include <sstream>

#include "session/hook_plan.h"
#include "session/tasks.h"

namespace optbench {
namespace {

using namespace std::chrono_literals;
using protocol::Kind;
using protocol::Message;

constexpr uintmax_t kOutputFileLimit = 1 << 30;
constexpr size_t kPage = 4096;
constexpr char kWallTime[] = "optbench wall time";  // As in harnesses/outcome.py.

// The arguments and the environment lie above the stack. Padding them keeps its alignment, and so
// the path taken through vectorised loops, the same for build folders of different names.
void FixStackAlignment(Command& command) {
  size_t size = command.argv[0].size();  // The kernel stores the program's name twice.
  for (const auto* words : {&command.argv, &command.environment}) {
    for (const std::string& word : *words) size += word.size() + 1;
  }
  command.environment.push_back("OPTBENCH_PADDING=" + std::string(kPage - size % kPage, '.'));
}

Hooks HookSites::* HooksFor(Session::Scope scope) {
  using enum Session::Scope;
  if (scope == kUnitTest) return &HookSites::unit_test;
  return scope == kTests || scope == kForkedTests ? &HookSites::test : &HookSites::loop;
}

}  // namespace

Failure FailureOfStatus(int status) {
  return {WIFSIGNALED(status) ? "crashed" : "failed", DescribeStatus(status)};
}

Session::Session(const Job& job, const std::vector<std::string>& arguments, Scope scope,
                 std::string mark)
    : job_(job),
      scope_(scope),
      mark_(std::move(mark)),
      control_(protocol::kMemorySize, "optbench"),
      blocks_(control_.file()),
      dumps_(job.callgrind.empty()
                 ? nullptr
                 : std::make_unique<CallgrindDumps>(job.counters, scope == Scope::kProcess)),
      output_(job.own_paths),
      process_(Prepare(arguments), [this](std::string_view text) { output_.Add(text); }) {
  if (job.count_blocks && !process_.watches_tasks()) {
    throw Error("This sandbox has neither seccomp's listener nor ptrace, so exact cannot count.");
  }
  if (job.counts_allocations() && !process_.counts_execs()) {
    throw Error("This sandbox has no ptrace, so heap cannot check that it sees every child.");
  }
  // Valgrind lays the program out by itself.
  if (!process_.has_fixed_addresses() && !dumps_) chance_ = Chance::kEachRun;
  control_->primary = process_.pid();
  RestrictToCpus(process_.pid(), job.cpus);
  if (scope == Scope::kProcess) {
    if (const int error = process_group_.Open(Attributes(job.events), process_.pid())) {
      throw Error("perf_event_open: " + Reason(error));
    }
  }
  if (job.rota && scope == Scope::kProcess) (*job.rota)->StartTogether(job.seat, false);
  RestartTimeout();
  started_ = Clock::now();  // A short program may end before this thread runs again.
  process_.Start();
}

Command Session::Prepare(const std::vector<std::string>& arguments) {
  Command command = job_.command;
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  const bool has_regions = scope_ != Scope::kNothing && scope_ != Scope::kProcess;
  if (has_regions || job_.count_blocks || job_.counts_allocations() || job_.braked) {
    PreloadRuntime(command);
  }
  if (command.options & guard::kFixedAddresses) FixStackAlignment(command);
  if (dumps_) dumps_->Wrap(command, job_.callgrind);
  if (job_.count_blocks) command.options |= guard::kWatchTasks;
  if (job_.counts_allocations()) command.options |= guard::kReportExecs;
  if (scope_ == Scope::kProcess) command.options |= guard::kWaitForChildren;
  if (scope_ == Scope::kProcess && has_one_cpu()) command.options |= guard::kNoteWaits;
  if (job_.counts("peak_memory")) command.options |= guard::kNotePeak;
  command.argv.insert(command.argv.begin(), job_.emulator.begin(), job_.emulator.end());
  return command;
}

void Session::PreloadRuntime(Command& command) {
  fcntl(messages_.read.get(), F_SETFL, O_NONBLOCK);
  PathOf(messages_.write).copy(control_->message_path, sizeof control_->message_path - 1);
  PathOf(replies_.read).copy(control_->reply_path, sizeof control_->reply_path - 1);
  control_->count_blocks = job_.count_blocks;
  control_->callgrind = dumps_ != nullptr;
  control_->count_allocations = job_.counts_allocations();
  control_->whole_process = scope_ == Scope::kProcess;
  control_->heap_padding = job_.heap_padding;
  control_->timed = timed();
  control_->braked = job_.braked;
  control_->may_fork = scope_ == Scope::kForkedTests || scope_ == Scope::kForkedLoops;
  control_->marks.wanted = scope_ == Scope::kMarks;
  mark_.copy(control_->marks.name, sizeof control_->marks.name - 1);
  control_->marks.times_all = mark_.starts_with('\0');
  control_->next_offset = protocol::kControlSize;
  control_->has_one_cpu = has_one_cpu();
  control_->in_slices = scope_ == Scope::kSlices;
  control_->times_loops = control_->in_slices || scope_ == Scope::kTimedLoops;
  if (job_.rota && scope_ != Scope::kProcess) {
    PathOf(job_.rota->file()).copy(control_->rota_path, sizeof control_->rota_path - 1);
    control_->seat = job_.seat;
  }
  if (job_.events.size() > kMaxGroupSize) throw Error("Too many events for one group.");
  for (const perf_event_attr& event : Attributes(job_.events)) {
    control_->events[control_->event_count++] = event;
  }
  // By descriptor, because LD_PRELOAD cannot hold a path with a space.
  runtime_ = Fd(Checked(open(job_.runtime.c_str(), O_RDONLY | O_CLOEXEC), job_.runtime));
  if (job_.emulator.empty()) {
    Preload(PathOf(runtime_), command.environment);
  } else {
    command.environment.push_back("QEMU_SET_ENV=LD_PRELOAD=" + PathOf(runtime_));
  }
  command.environment.push_back(protocol::kMemoryVariable + ("=" + PathOf(control_.file())));
}

nlohmann::json Session::Times(double real, double cpu, double waited) const {
  if (!has_one_cpu()) return {{"real_time", real}, {"cpu_time", cpu}};
  return {{"real_time", std::min(real, cpu + waited)}, {"cpu_time", cpu}, {kWallTime, real}};
}

void Session::RestartTimeout() {
  deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                 std::chrono::duration<double>(std::min(job_.timeout, 1e9)));
}

std::optional<Message> Session::Next() {
  process_.Poll(100ms, messages_.read.get());
  if (const std::string why = ReviewTask(process_, *control_, !job_.emulator.empty());
      !why.empty()) {
    Stop({"failed", why});
  }
  if (Clock::now() > next_check_) CheckLimits();
  Message message{};
  // Bounded, so that a stream of messages cannot put off the timeout.
  for (int i = 0; control_->next_offset && (i < 64 || ended()); ++i) {
    if (read(messages_.read.get(), &message, sizeof message) != sizeof message) break;
    if (!Handle(message) && !ended()) return message;
  }
  if (ended() && scope_ >= Scope::kMarks) FinishProcess();
  return std::nullopt;
}

void Session::CheckLimits() {
  job_.check_interrupt();
  next_check_ = Clock::now() + 50ms;
  if (job_.rota && (*job_.rota)->closed) throw Error("Interrupted.");
  if (job_.rota && !(*job_.rota)->MayRun(job_.seat)) RestartTimeout();
  if (!ended() && Clock::now() > deadline_) {
    std::ostringstream message;
    message << "still running after " << job_.timeout << " s. Raise the timeout if it needs longer";
    Stop({"timeout", message.str()});
  }
  for (const std::string& path : {job_.command.stdout_path, job_.command.stderr_path}) {
    std::error_code none;
    if (std::filesystem::file_size(path, none) > kOutputFileLimit && !none) {
      Stop({"failed", "it printed more than the limit of 1 GB for output that is checked"});
    }
  }
}

void Session::Stop(Failure why) {
  stopped_ = std::move(why);
  process_.Kill();
}

void Session::Reply(int64_t value) {
  control_->reply = value;
  Checked(Retry([&] { return write(replies_.write.get(), "", 1); }), "replying");
}

// False for the messages that the harness answers.
bool Session::Handle(const Message& message) {
  switch (message.kind) {
    case Kind::kModule:
      if (!hooked_ && scope_ != Scope::kMarks)
        hooked_ = PlanHooks(message, HooksFor(scope_), *control_);
      return true;
    case Kind::kExtent:
      blocks_.AddExtent(message);
      return true;
    case Kind::kLaneEnded:
      blocks_.EndLane(message.lane);
      return true;
    case Kind::kRegionNamed:
      marks_seen_.emplace_back(message.path);
      return true;
    case Kind::kRegionLeft:
      AddReading(message.reading);
      return true;
    case Kind::kFirstEntry:
      blocks_.KeepFromNow(message.lane);
      break;
    case Kind::kPlanHooks:
      hooked_ = false;  // A program that executes itself again starts over.
      break;
    case Kind::kFirstOn:
      counting_since_ = Clock::now();
      blocks_.DropAll(message.lane);
      break;
    case Kind::kResumedOn:
      blocks_.DropOthers(message.lane);
      break;
    case Kind::kLastOff:
      blocks_.KeepAll(message.lane);
      break;
    case Kind::kRegionEnded:
      blocks_.KeepOwn(message.lane);
      AddReading(message.reading);
      return false;
    case Kind::kSetUpDone:
    case Kind::kTestStarting:
      offset_at_fork_ = control_->next_offset;
      chance_at_fork_ = UpdateChance();
      if (std::exchange(after_fork_, false)) control_->failed = false;  // That was the fork's own.
      return false;
    case Kind::kForkEnded:
      blocks_.Forget(offset_at_fork_);  // A daemon that the test left must not count in the next.
      blocks_.TakeChance();
      chance_ = chance_at_fork_;
      lanes_seen_ = control_->lane_count;
      after_fork_ = true;
      return false;
    case Kind::kNewRun:
    case Kind::kTestEnded:
      return false;
  }
  Reply();
  return true;
}

void Session::AddReading(const Reading& reading) {
  for (size_t i = 0; i < kMaxGroupSize; ++i) events_.values[i] += reading.values[i];
  events_.readable &= reading.whole();
}

// Whatever the process has done so far may have left its mark, so this only ever rises.
Chance Session::UpdateChance() {
  const bool in_our_fork = control_->primary != process_.pid();
  const bool has_helpers = control_->lane_count > lanes_seen_ + in_our_fork;
  return chance_ = std::max(
             {chance_, blocks_.TakeChance(), has_helpers ? Chance::kEachRun : Chance::kNone});
}

void Session::FinishProcess() {
  if (scope_ != Scope::kProcess) {  // What helpers did after the last entry is not the region's.
    blocks_.DropAll(BlockCounts::kNoLane);
    return;
  }
  blocks_.KeepAll(BlockCounts::kNoLane);
  AddReading(process_group_.Read());
}

std::optional<Failure> Session::failure() const {
  if (!control_->failed && (stopped_ || !ended())) return stopped_;
  return failure(process_.status());
}

std::optional<Failure> Session::failure(int status) const {
  if (control_->failed) return Failure{"failed", control_->failure};
  const int code = WEXITSTATUS(status);
  if (WIFEXITED(status) && job_.exit_status.value_or(code) == code) return std::nullopt;
  if (std::string complaint = dumps_ ? dumps_->Complaint() : ""; !complaint.empty()) {
    return Failure{"missing", std::move(complaint)};  // It is no fault of the program.
  }
  return FailureOfStatus(status);
}

std::string Session::OutputTail() {
  process_.ReadOutput();
  return output_.tail();
}

void Session::DropCounts() {
  counting_since_ = Clock::now();
  blocks_.Take();
  if (dumps_) dumps_->Drop();
  control_->allocations = control_->allocated_bytes = 0;
  events_ = {{}, 0, true};
}

std::optional<Failure> Session::TakeCounts(int64_t iterations, nlohmann::json& sample) {
  const Clock::time_point now = Clock::now();
  const std::chrono::duration<double> took = now - std::exchange(counting_since_, now);
  const Executions blocks = blocks_.Take(control_->marks.calls.exchange(0));
  const int64_t blocks_left = control_->blocks_left.exchange(0);
  const Reading events = std::exchange(events_, {{}, 0, true});
  if (control_->failed) return failure();
  if (!events.readable) {
    return Failure{"failed",
                   "the counters were not on the PMU all the time. Is a profiler or a "
                   "watchdog using it?"};
  }
  if (HasDeadCounter(job_.events, events)) {
    return Failure{"failed", "a hardware counter stayed at 0 while code ran. Try another engine"};
  }
  if (job_.count_blocks && blocks.total[0] == 0) {
    return Failure{"failed", "no instrumented code ran in the region"};
  }
  if (blocks_left > 0 && blocks_left * blocks.longest_block > blocks.total[0] / 1000) {
    return Failure{"failed", "a signal handler left " + std::to_string(blocks_left) +
                                 " blocks at a fault, so their counts could be off by over 0.1% "
                                 "of the whole. Measure time, or use --engine=perf"};
  }
  const auto per_iteration = [&](uint64_t count) {
    return static_cast<double>(count) / static_cast<double>(iterations);
  };
  sample["iterations"] = iterations;
  sample["seconds"] = took.count();
  if (job_.count_blocks || dumps_ || job_.counts_allocations()) sample["chance"] = UpdateChance();
  nlohmann::json& into = sample["counts"] = nlohmann::json::object();
  if (job_.count_blocks) {
    for (size_t i = 0; i < blocks.total.size(); ++i) {
      into[kExactCounters[i]] = per_iteration(blocks.total[i]);
    }
    into["external_calls"] = per_iteration(blocks.external_calls);
    sample["calls"] = blocks.CallsHash(iterations);
    sample["callees"] = blocks.CalleesHash();
    if (job_.profile) sample["profile"] = blocks.profile;
  }
  if (dumps_) {
    CallgrindDumps::Totals totals = dumps_->Take(control_->primary, job_.profile);
    if (!totals.flaw.empty()) return Failure{"missing", totals.flaw};
    for (const auto& [name, count] : totals.counts) into[name] = per_iteration(count);
    for (const auto& [name, count] : totals.in_reps) sample["in_reps"][name] = per_iteration(count);
    if (job_.profile) sample["graph"] = std::move(totals.graph);
  }
  if (job_.counts_allocations()) {
    if (process_.execs() > control_->heaps_seen) {
      return Failure{"failed",
                     "it runs a program whose allocations cannot be seen: one that is static, has "
                     "its own allocator or gets a cleared environment. Measure peak_memory"};
    }
    into["allocations"] = per_iteration(control_->allocations.exchange(0));
    into["allocated_bytes"] = per_iteration(control_->allocated_bytes.exchange(0));
  }
  if (job_.counts("peak_memory")) {
    if (const auto bytes = process_.PeakMemory()) into["peak_memory"] = bytes;
  }
  for (size_t i = 0; i < job_.events.size(); ++i) {
    into[job_.event_names.at(i)] = per_iteration(events.values[i]);
  }
  return std::nullopt;
}

}  // namespace optbench
