#include "harness/command.h"

#include <sys/wait.h>

namespace optbench {

void RunWholeProcess(const Job& job, const std::vector<std::string>& arguments, int index,
                     SampleLog& log, const std::function<std::optional<Failure>()>& check) {
  Session session(job, arguments, Session::Scope::kProcess);
  const auto start = std::chrono::steady_clock::now();
  while (!session.ended()) session.Next();
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;

  nlohmann::json sample{{"exit_status", WEXITSTATUS(session.status())}};
  std::optional<Failure> failure = session.failure();
  if (!failure && check) failure = check();
  if (!failure) failure = session.TakeCounts(1, sample);
  if (failure) return log.AddFailure(index, *failure, session.OutputTail());
  if (session.timed()) {
    sample["times"] = {{"real_time", elapsed.count()}, {"cpu_time", session.cpu_time().count()}};
  }
  log.AddSample(index, std::move(sample));
}

}  // namespace optbench
