#include "launcher/gcc_lto.h"

#include <iostream>

#include "base/files.h"
#include "launcher/counted_object.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

std::string ForShell(const std::string& word) {
  std::string text = " '";
  for (const char c : word) text += c == '\'' ? "'\\''" : std::string{c};
  return text + "'";
}

}  // namespace

void LinkWithGccCounters(Invocation call, const std::string& settings) {
  const ScratchFolder scratch(call.output() + ".optbench");
  // GCC passes -B on in that variable, where it would lead our own calls back to this script.
  WriteFile(scratch / "as", "#!/bin/sh\nunset COMPILER_PATH\nexec" +
                                ForShell(fs::read_symlink("/proc/self/exe")) + ForShell(settings) +
                                ForShell(call.command()[0]) + " " + kAsAssembler + " \"$@\"\n");
  fs::permissions(scratch / "as", fs::perms::owner_all);
  call.Add({"-B" + scratch / ""});
  Runner().Call(call.command());
}

void ActAsAssembler(const Invocation& call) {
  const ScratchFolder scratch(call.output() + ".optbench");
  const std::string& last = call.arguments().back();
  const bool piped = last == "-" || last == call.output();
  WriteFile(scratch / "plain.s",
            piped ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : ReadFile(last));
  Runner runner;
  AssembleWithCounters(runner, Invocation({call.command()[0]}), scratch / "plain.s", call.output(),
                       "the code of its link");
}

}  // namespace optbench
