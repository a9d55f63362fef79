#include "harness/command.h"

#include <sys/wait.h>

#include <sstream>

namespace optbench {
namespace {

using Sums = protocol::Marks::Sums;

nlohmann::json TimesOf(const Session& session, const Sums& sums, int64_t entries) {
  const auto each = [&](int64_t sum) {
    return static_cast<double>(sum) / static_cast<double>(entries);
  };
  return session.Times(each(sums.real_time), each(sums.cpu_time), each(sums.waited));
}

void NoteOutput(const Session& session, nlohmann::json& sample) {
  sample["printed"] = session.output().hash();
  sample["printed_without_times"] = session.output().WithoutTimes();
}

}  // namespace

void RunWholeProcess(const Job& job, const std::vector<std::string>& arguments, int index,
                     SampleLog& log, const std::function<std::optional<Failure>()>& check) {
  Session session(job, arguments, Session::Scope::kProcess);
  while (!session.ended()) session.Next();
  const std::chrono::duration<double, std::nano> elapsed =
      std::chrono::steady_clock::now() - session.started();

  const Process& process = session.process();
  nlohmann::json sample{{"exit_status", WEXITSTATUS(process.status())}};
  if (!check && job.command.stdout_path.empty()) NoteOutput(session, sample);
  std::optional<Failure> failure = session.failure();
  if (!failure && process.waited_in_vain() && !job.counters.empty()) {
    failure = {"failed", "a child was killed " + std::to_string(guard::kChildSeconds) +
                             " s after the program ended, so the rest of its work is not "
                             "measured. Have the program wait for it or stop it"};
  }
  if (!failure && check) failure = check();
  if (!failure) failure = session.TakeCounts(1, sample);
  if (failure) return log.AddFailure(index, *failure, session.OutputTail());
  if (session.timed()) {
    const std::chrono::duration<double, std::nano> cpu = process.cpu_time(),
                                                   waited = process.waited();
    sample["times"] = session.Times(elapsed.count(), cpu.count(), waited.count());
  }
  log.AddSample(index, std::move(sample));
}

void RunEntries(const Job& job, Session::Scope scope, const std::string& mark, SampleLog& log) {
  Session session(job, {}, scope, mark);
  while (!session.ended()) session.Next();
  if (const auto failure = session.failure())
    return log.AddFailure(0, *failure, session.OutputTail());

  protocol::Marks& marks = session.control().marks;
  const bool marked = scope == Session::Scope::kMarks;
  nlohmann::json sample{{"exit_status", WEXITSTATUS(session.process().status())}};
  if (marked && mark.empty()) {
    sample["regions"] = session.marks_seen();
    return log.AddSample(0, std::move(sample));
  }
  if (job.command.stdout_path.empty()) NoteOutput(session, sample);
  if (marks.times_all) {
    std::istringstream names(mark.substr(1));
    for (std::string name; std::getline(names, name, '\0');) {
      const Sums& sums = marks.Of(name);
      if (!sums.entries || sums.open || sums.nested) continue;
      sample["timed_regions"][name] = {{"iterations", sums.entries.load()},
                                       {"times", TimesOf(session, sums, sums.entries)}};
    }
    return log.AddSample(0, std::move(sample));
  }
  const Sums& sums = marks.Of(marked ? mark : "");
  if (sums.entries == 0) return log.AddFailure(0, {"missing", "it was not entered in this run"});
  if (sums.open) return log.AddFailure(0, {"failed", "the program ended inside the region"});
  const int64_t entries = marked ? sums.entries.load() : 1;
  if (const auto failure = session.TakeCounts(entries, sample)) return log.AddFailure(0, *failure);
  if (session.timed()) sample["times"] = TimesOf(session, sums, entries);
  log.AddSample(0, std::move(sample));
}

}  // namespace optbench
