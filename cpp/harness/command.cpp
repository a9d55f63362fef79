#include "harness/command.h"

#include <sys/wait.h>

namespace optbench {

void RunWholeProcess(const Job& job, const std::vector<std::string>& arguments, int index,
                     SampleLog& log, const std::function<std::optional<Failure>()>& check) {
  Session session(job, arguments, Session::Scope::kProcess);
  const auto start = std::chrono::steady_clock::now();
  while (!session.ended()) session.Next();
  std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;

  const Process& process = session.process();
  nlohmann::json sample{{"exit_status", WEXITSTATUS(process.status())}};
  if (!check && job.command.stdout_path.empty()) sample["printed"] = session.output_hash();
  if (process.waited_in_vain()) {
    sample["warning"] = "a child was killed " + std::to_string(guard::kChildSeconds) +
                        " s after the program ended, so the rest of its work is not measured";
    elapsed -= std::chrono::seconds(guard::kChildSeconds);
  }
  std::optional<Failure> failure = session.failure();
  if (!failure && check) failure = check();
  if (!failure) failure = session.TakeCounts(1, sample);
  if (failure) return log.AddFailure(index, *failure, session.OutputTail());
  if (session.timed()) {
    sample["times"] = {{"real_time", elapsed.count()},
                       {"cpu_time", 1000 * process.cpu_time().count()}};
  }
  log.AddSample(index, std::move(sample));
}

}  // namespace optbench
