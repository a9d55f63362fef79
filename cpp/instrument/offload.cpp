#include "instrument/offload.h"

#include <algorithm>
#include <iostream>

#include "base/files.h"
#include "instrument/compiler_call.h"
#include "instrument/host.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

constexpr char kVariable[] = "OPTBENCH_OFFLOAD";

std::optional<Host> host;

// Such as a profile. The last is the IR.
Words FilesNamedIn(const Invocation& job) {
  Words files;
  for (std::string name : job.arguments()) {
    std::error_code too_long;
    while (!fs::is_regular_file(name, too_long) && name.find('=') != name.npos) {
      name.erase(0, name.find('=') + 1);
    }
    if (name != job.output() && fs::is_regular_file(name, too_long)) files.push_back(name);
  }
  return files;
}

}  // namespace

void WaitForCore() {
  const char* address = std::getenv(kVariable);
  if (!address) return;
  host.emplace(address, "optbench");
  unsetenv(kVariable);  // A launcher that this one starts has its core.
  host->SaysYes();
}

bool HasCluster() { return host.has_value(); }

bool Offload(WatchedCompiler& compiler, const Invocation& call, bool served) {
  if (!host) return false;
  const Invocation job(compiler.Job(call));
  const Words files = FilesNamedIn(job);
  const std::string request =
      NulEnded({fs::current_path(), served ? "served" : "", std::to_string(files.size())}) +
      NulEnded(files) + NulEnded(job.command());
  const std::string output = fs::absolute(call.output());
  WriteFile(output + ".replay/job", request);
  host->Send(output);
  if (!host->SaysYes()) return false;
  const bool agrees = !served || AdvisorAgrees(output);
  host->Send(agrees ? "yes" : "no");
  for (const std::string& file : files) compiler.NoteRead(file);
  return agrees;
}

bool RunOffloaded(const Invocation& job) {
  const bool served = std::getenv("OPTBENCH_ADVISOR");
  const Words files = FilesNamedIn(job);
  WatchedCompiler compiler(job, served, job.output() + ".replay/stdout");
  try {
    Generate(compiler.runner(), job, job.output(), served);
    for (const auto& [access, name] : compiler.TakeAccesses(job.arguments().back())) {
      if (access == Access::kRead && std::ranges::count(files, name) == 0) {
        throw Error("clang reads " + name + ", which its command does not name");
      }
    }
    const std::string messages = compiler.TakeMessages();
    std::cerr << messages;
    return messages.empty();
  } catch (const CompilerFailed&) {
    std::cerr << compiler.TakeMessages();
    return false;
  } catch (const NeedsFullCompile&) {
    throw Error("clang writes other files than its output");
  }
}

}  // namespace optbench
