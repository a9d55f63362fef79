#include "harness/google_benchmark.h"

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/files.h"
#include "harness/benchmark_report.h"

namespace optbench {

struct BenchmarkProcess {
  BenchmarkProcess(Job started_for, const std::string& filter, int runs, Session::Scope scope)
      : job(std::move(started_for)),
        session(job,
                {"--benchmark_filter=" + filter, "--benchmark_out=" + report.path(),
                 "--benchmark_out_format=json", "--benchmark_format=console",
                 "--benchmark_repetitions=" + std::to_string(runs),
                 "--benchmark_display_aggregates_only=true",
                 "--benchmark_enable_random_interleaving=false"},
                scope) {}

  Job job;
  BenchmarkReport report;
  Session session;
};

namespace {

using protocol::BenchmarkAction;
using protocol::Kind;

// std::regex has a limit on states, and the kernel one on the size of an argument.
constexpr size_t kMaxFilterSize = 16000;

// The filter is a POSIX extended expression, where escaping any other character is an error.
std::string Escape(const std::string& name) {
  std::string text;
  for (const char c : name) {
    if (std::string_view(".[\\()*+?{|^$").find(c) != std::string_view::npos) text += '\\';
    text += c;
  }
  return text;
}

// The benchmarks that one process will run, in order.
struct Batch {
  std::string filter;
  std::deque<int> expected;
};

Batch NextBatch(const std::vector<std::string>& names, const std::set<int>& pending) {
  const bool everything = pending.size() == names.size();
  std::set<std::string_view> included;
  std::string alternatives;
  for (const int index : pending) {
    if (!everything && alternatives.size() > kMaxFilterSize) break;
    if (included.insert(names[index]).second) alternatives += "|" + Escape(names[index]);
  }
  Batch batch{everything ? "." : "^(" + alternatives.substr(1) + ")$", {}};
  for (int i = 0; i < std::ssize(names); ++i) {
    if (included.contains(names[i])) batch.expected.push_back(i);
  }
  return batch;
}

class BatchRun {
 public:
  BatchRun(BenchmarkProcess& process, const BenchmarkSelection& selection, std::set<int>& pending,
           SampleLog& log)
      : selection_(selection),
        pending_(pending),
        log_(log),
        batch_(NextBatch(selection.names, pending)),
        report_(process.report),
        session_(process.session),
        warms_up_(!process.job.events.empty()) {}

  void Run() {
    if (selection_.watches_loops) RunTimed();
    while (!session_.ended()) {
      const std::optional<protocol::Message> message = session_.Next();
      for (const Reported& reported : report_.ReadNew()) Record(reported);
      if (!message) continue;
      if (message->kind == Kind::kForkEnded) {
        ExplainTheRest(session_.failure(message->status));
        return session_.Reply();
      }
      if (message->kind == Kind::kRegionEnded) EndRegion(*message);
      session_.Reply(message->kind == Kind::kNewRun ? NewRun(*message) : 0);
    }
    ExplainTheRest(session_.failure());
  }

 private:
  bool sliced() const { return selection_.runs > 1; }

  // The runtime asks once for each benchmark.
  void RunTimed() {
    const std::deque<int> order = batch_.expected;
    protocol::Control& control = session_.control();
    for (size_t started = 0;;) {
      const bool asks = session_.Next().has_value();
      if (!asks && !session_.ended()) continue;
      if (started && started <= order.size()) {
        const auto iterations = std::max<int64_t>(control.iterations.exchange(0), 1);
        timed_[order[started - 1]] = {
            control.set_up,
            static_cast<double>(control.waited.exchange(0)) / static_cast<double>(iterations)};
      }
      if (!sliced() || !asks) {  // Reading the report would hold up the turns.
        for (const Reported& reported : report_.ReadNew()) Record(reported);
      }
      if (!asks) return;
      session_.RestartTimeout();
      const auto own = selection_.slices.find(started < order.size() ? order[started] : -1);
      control.place = ++started << 32;
      session_.Reply(own != selection_.slices.end() ? own->second : sliced());
    }
  }

  // The library's clock runs on while other tasks have the CPU, and some rates go by that clock.
  void TakeOutOthers(const std::string& name, double waited, nlohmann::json& times) const {
    if (name.find("/manual_time") != name.npos || !times.contains("real_time") ||
        !times.contains("cpu_time"))
      return;
    const double real = times["real_time"];
    times.update(session_.Times(real, times["cpu_time"], waited));
    const double own = times["real_time"];
    for (const char* rate : {"items_per_second", "bytes_per_second"}) {
      if (name.find("/real_time") != name.npos && times.contains(rate) && own > 0) {
        times[rate] = times[rate].get<double>() * real / own;
      }
    }
  }

  // The library may run a benchmark many times, to warm up or to reach a MinTime(). We set the
  // iterations of the runs that it begins those phases with, and count one of them.
  struct CountedRun {
    int threads = 0, started = 0, ended = 0;
    bool passed_over = false;  // The run that is going on is not this one.
    bool missed_a_pause = false;
    int64_t asked_for = 0, iterations = 0;
    nlohmann::json sample;
    std::optional<Failure> failure = Failure{"failed", "the timed loop did not run to its end"};
  };

  int64_t NewRun(const protocol::Message& run) {
    if (counted_.threads == 0) {
      counted_.threads = run.threads;
      counted_.asked_for = run.iterations;
      counted_.started = warms_up_ ? -run.threads : 0;
    }
    // Repetitions must all run alike. A run that grows towards a MinTime() must be left to grow.
    const bool alike = run.iterations == counted_.asked_for;
    if (alike && counted_.started++ == 0) session_.DropCounts();
    counted_.passed_over = !alike || counted_.started <= 0 || counted_.started > counted_.threads;
    if (!alike || batch_.expected.empty()) return 0;
    const int index = batch_.expected.front();
    if (selection_.names[index].find("/iterations:") != std::string::npos) return 0;
    return selection_.case_iterations.contains(index) ? selection_.case_iterations.at(index)
                                                      : selection_.iterations;
  }

  void EndRegion(const protocol::Message& end) {
    if (counted_.passed_over) return;
    counted_.iterations += end.iterations;
    counted_.missed_a_pause |= end.failed;
    if (++counted_.ended == counted_.threads) {
      counted_.failure = session_.TakeCounts(counted_.iterations, counted_.sample);
    }
  }

  void Record(const Reported& reported) {
    const CountedRun counted = std::exchange(counted_, {});
    session_.RestartTimeout();
    std::deque<int>& expected = batch_.expected;
    const auto found = std::find_if(expected.begin(), expected.end(), [&](int index) {
      return reported.name.empty() || selection_.names[index] == reported.name;
    });
    if (found == expected.end()) return;
    for (auto passed_over = found - expected.begin(); passed_over > 0; --passed_over)
      FailNext(kMissing);

    if (reported.failure) return FailNext(*reported.failure);
    if (counted.missed_a_pause) {
      return FailNext({"failed",
                       "its PauseTiming or ResumeTiming was inlined, so the pauses cannot be left "
                       "out of the count. Keep Google Benchmark out of LTO, or measure time"});
    }
    if (selection_.iterations && counted.failure) return FailNext(*counted.failure);
    if (sliced() && std::ssize(reported.times) != selection_.runs) {
      return FailNext({"failed", "it does not report each of its runs"});
    }
    nlohmann::json sample{{"iterations", reported.iterations}, {"times", reported.times.at(0)}};
    const auto [set_up, waited] = timed_[expected.front()];
    if (sliced()) {
      sample.update({{"slices", reported.times}, {"set_up", set_up}, {"waited", waited}});
    } else if (selection_.watches_loops) {
      TakeOutOthers(reported.name, waited, sample["times"]);
    }
    if (pending_.erase(expected.front())) {
      log_.AddSample(expected.front(), selection_.iterations ? counted.sample : sample);
    }
    expected.pop_front();
  }

  void FailNext(const Failure& failure, const std::string& output = "") {
    if (pending_.erase(batch_.expected.front()))
      log_.AddFailure(batch_.expected.front(), failure, output);
    batch_.expected.pop_front();
  }

  void ExplainTheRest(const std::optional<Failure>& failure) {
    const std::string output = session_.OutputTail();
    if (batch_.expected.empty() || report_.finished()) {
      while (!batch_.expected.empty()) FailNext(kMissing);
      if (failure) log_.AddFailure(SampleLog::kWholeProgram, *failure, output);
      return;
    }
    // No filter can pick out one of several benchmarks of a name, and a program that fails before
    // its first benchmark would do so again for each.
    const std::string& culprit = selection_.names[batch_.expected.front()];
    const Failure early_exit{"failed", "the program exited without reporting it"};
    while (!batch_.expected.empty()) {
      if (report_.started() && selection_.names[batch_.expected.front()] != culprit) {
        batch_.expected.pop_front();
      } else {
        FailNext(failure.value_or(early_exit), output);
      }
    }
  }

  inline static const Failure kMissing{"missing", "the executable lists it but did not run it"};

  const BenchmarkSelection& selection_;
  std::set<int>& pending_;
  SampleLog& log_;
  Batch batch_;
  BenchmarkReport& report_;
  Session& session_;
  bool warms_up_;  // The library does, for the perf engine.
  CountedRun counted_;
  struct Timed {
    int64_t set_up = 0;
    double waited = 0;  // For each iteration.
  };
  std::map<int, Timed> timed_;  // By index.
};

void RunPending(const Job& job, const BenchmarkSelection& selection, std::set<int>& pending,
                SampleLog& log) {
  const Session::Scope scope = selection.runs > 1        ? Session::Scope::kSlices
                               : selection.watches_loops ? Session::Scope::kTimedLoops
                               : selection.iterations    ? Session::Scope::kLoops
                                                         : Session::Scope::kNothing;
  while (!pending.empty()) {
    BenchmarkProcess process(job, NextBatch(selection.names, pending).filter, selection.runs,
                             scope);
    BatchRun(process, selection, pending, log).Run();
  }
}

}  // namespace

void RunGoogleBenchmark(const Job& job, const BenchmarkSelection& selection, SampleLog& log) {
  std::set<int> pending(selection.chosen.begin(), selection.chosen.end());
  RunPending(job, selection, pending, log);
}

WaitingBenchmark::WaitingBenchmark(const Job& job, const std::vector<std::string>& names,
                                   const std::vector<int>& chosen)
    : process_(std::make_unique<BenchmarkProcess>(
          job, NextBatch(names, {chosen.begin(), chosen.end()}).filter, 1,
          Session::Scope::kForkedLoops)) {
  Wait();
}

WaitingBenchmark::~WaitingBenchmark() = default;

pid_t WaitingBenchmark::pid() const {
  return process_ && !process_->session.ended() ? process_->session.process().pid() : 0;
}

void WaitingBenchmark::Wait() {
  while (!process_->session.ended()) {
    const std::optional<protocol::Message> message = process_->session.Next();
    if (!message) continue;
    if (message->kind == Kind::kForkEnded) {
      process_->session.Reply();
      continue;
    }
    if (message->kind != Kind::kSetUpDone) process_.reset();  // It has gone past our hook.
    return;
  }
}

std::string WaitingBenchmark::List(bool in_fork) {
  if (!pid()) return "";
  const Fd listing(Checked(memfd_create("listing", MFD_CLOEXEC), "memfd_create"));
  Session& session = process_->session;
  PathOf(listing).copy(session.control().listing_path, sizeof session.control().listing_path - 1);
  session.RestartTimeout();
  session.Reply(
      static_cast<int64_t>(in_fork ? BenchmarkAction::kListInFork : BenchmarkAction::kListInPlace));
  Wait();
  return process_ && !process_->session.failure() ? ReadFile(PathOf(listing)) : "";
}

void WaitingBenchmark::Run(const Job& job, const BenchmarkSelection& selection, bool in_fork,
                           SampleLog& log) {
  std::set<int> pending(selection.chosen.begin(), selection.chosen.end());
  if (process_) {  // If it has ended instead of waiting, this says why.
    process_->job.profile = job.profile;
    process_->report.Clear();
    process_->session.RestartTimeout();
    process_->session.Reply(
        static_cast<int64_t>(in_fork ? BenchmarkAction::kRunInFork : BenchmarkAction::kRunInPlace));
    BatchRun(*process_, selection, pending, log).Run();
    Wait();
    if (!pid()) process_.reset();
  }
  RunPending(job, selection, pending, log);
}

}  // namespace optbench
