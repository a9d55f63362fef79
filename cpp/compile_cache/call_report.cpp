#include "compile_cache/call_report.h"

#include <algorithm>

#include "base/files.h"

namespace optbench {
namespace {

constexpr char kOurList[] = ".optbench-d";

}  // namespace

std::string DependencyList(const Invocation& call) {
  const Words options =
      call.links() ? Words{"-Wl,--dependency-file=", "-Wl,--dependency-file,", "--dependency-file="}
                   : Words{"-Wp,-MD,", "-Wp,-MMD,"};
  for (const std::string& option : options) {
    if (std::string list = call.SuffixOf(option); !list.empty()) return list;
  }
  if (call.links() || (!call.Has("-MD") && !call.Has("-MMD"))) return "";
  if (call.Has("-MF")) return call.ValueOf("-MF");
  if (std::string list = call.SuffixOf("-MF"); !list.empty()) return list;
  return std::filesystem::path(call.output()).replace_extension(".d");
}

CallReport::CallReport(std::filesystem::path folder, Invocation& call)
    : folder_(std::move(folder)) {
  const std::string output = call.output();
  if (!exists(folder_) || output.empty() || output == "-" || output.starts_with("/dev/") ||
      call.Has("-M") || call.Has("-MM")) {
    return;
  }
  Words command = call.command();
  std::replace(command.begin(), command.end(), std::string("-MMD"), std::string("-MD"));
  call = Invocation(command);  // System headers count too.
  list_ = DependencyList(call);
  if (!list_.empty()) return;
  list_ = output + kOurList;
  call.Add(call.links() ? Words{"-Xlinker", "--dependency-file=" + list_}
                        : Words{"-MD", "-MF", list_});
}

void CallReport::Write(const Invocation& call) {
  if (list_.empty()) return;
  const std::string started = std::to_string(started_.count());
  const std::string list = std::filesystem::exists(list_) ? ReadFile(list_) : "";
  if (list_.ends_with(kOurList)) std::filesystem::remove(list_);
  Add(call.arguments());  // Ninja deletes its response files.
  words_.insert(words_.begin(), call.command().begin(), call.command().end());
  words_.insert(words_.begin(), {started, std::filesystem::current_path(), call.output(), list});
  const std::string name = folder_ / (started + "-" + std::to_string(getpid()));
  WriteFile(name, NulEnded(words_));
  std::filesystem::rename(name, name + ".call");
}

}  // namespace optbench
