#include "launcher/counted_object.h"

#include "base/files.h"
#include "rewriter/rewriter.h"

namespace optbench {

Words FlagsForCounting(const Invocation& call) {
  // Jump tables of bytes could not span the probes. Those of words take as many instructions.
  if (call.targets_aarch64()) return {"-mllvm", "-aarch64-enable-compress-jump-tables=false"};
  return {};
}

void Assemble(Runner& runner, const Invocation& call, const std::string& source,
              const std::string& object) {
  // The compile has left this file empty, if it is to be split off.
  const std::string dwo = std::filesystem::path(object).replace_extension(".dwo");
  const bool splits = (call.Has("-gsplit-dwarf") || call.Has("-gsplit-dwarf=split")) &&
                      std::filesystem::exists(dwo) && std::filesystem::is_empty(dwo);
  if (call.targets_aarch64()) {
    // Any function may use extensions of its own, and the driver cannot allow them all.
    Words command{call.command()[0],
                  "-cc1as",
                  "-triple",
                  "aarch64-linux-gnu",
                  "-target-feature",
                  "+all",
                  "-massembler-no-warn",
                  "-dwarf-version=5",
                  "-filetype",
                  "obj",
                  source,
                  "-o",
                  object};
    if (splits) command.insert(command.end(), {"-split-dwarf-output", dwo});
    return runner.Call(command);
  }
  // The compile has given the warnings that concern the user's own assembly.
  Words command{call.command()[0], "-c", "-x", "assembler", source, "-o", object, "-w",
                "-Wa,--no-warn"};
  for (const std::string& word : call.arguments()) {
    if (word.starts_with("-Wa,") || word == "-m32") command.push_back(word);
  }
  if (splits) command.emplace_back("-gsplit-dwarf");
  if (!call.target().empty()) command.push_back("--target=" + call.target());
  runner.Call(command);
}

void AssembleWithCounters(Runner& runner, const Invocation& call, const std::string& source,
                          const std::string& object, const std::string& origin) {
  const std::string text = ReadFile(source), rewritten = source + ".new.s", marked = source + ".o";
  Assembly assembly = ReadAssembly(text);
  assembly.is_plain &= call.SuffixOf("-Wa,").empty();  // It may have the assembler add padding.
  const BlockFinder finder(assembly);
  WriteFile(rewritten, finder.WithMarkers());
  Assemble(runner, call, rewritten, marked);
  try {
    WriteFile(rewritten, WithCounters(assembly, finder.Find(ElfFile(marked))));
  } catch (const Error& error) {
    throw Error("the exact engine cannot count " + origin + ": " + error.what());
  }
  Assemble(runner, call, rewritten, object);
}

}  // namespace optbench
