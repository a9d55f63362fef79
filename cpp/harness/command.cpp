#include "harness/command.h"

namespace optbench {

void RunCommand(const Job& job, SampleLog& log) {
  Session session(job, {}, Session::Scope::kProcess);
  const auto start = std::chrono::steady_clock::now();
  while (!session.ended()) session.Next();
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;

  nlohmann::json sample{{"iterations", 1}};
  std::optional<Failure> failure = session.failure();
  if (!failure) failure = session.TakeCounts(1, sample["counts"]);
  if (failure) return log.AddFailure(0, *failure, session.OutputTail());
  if (!job.count_blocks && job.events.empty()) {
    sample["times"] = {{"real_time", elapsed.count()}, {"cpu_time", session.cpu_time().count()}};
  }
  log.AddSample(0, std::move(sample));
}

}  // namespace optbench
