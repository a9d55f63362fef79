// optbench-launcher SETTINGS.json COMPILER ARGUMENTS...
//
// Wraps every compile and link of a build: adds the variant's flags, connects a served advisor,
// and for the exact engine stops at assembly, adds counters and assembles.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/usage.h"
#include "instrument/compiler_call.h"
#include "instrument/counted_object.h"
#include "instrument/lto.h"

namespace optbench {

// Written by compiler_opt/toolchain/launcher.py.
struct Settings {
  Words c_flags, cxx_flags, link_flags;
  Words harness_flags;    // All that a harness library gets of the variant's flags.
  Words harness_markers;  // A source beside a file of one of these names is part of a harness.
  bool instrument = false;
  bool served = false;
  bool is_clang = true;
  bool has_lld = true;
  std::string nm;
  std::string path;  // Of the settings themselves.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, c_flags, cxx_flags, link_flags, harness_flags,
                                   harness_markers, instrument, served, is_clang, has_lld, nm, path)

namespace {

namespace fs = std::filesystem;

bool IsHarness(const Invocation& call, const Settings& settings) {
  if (call.source().ends_with("gtest-all.cc")) return true;  // Fused, it may lie anywhere.
  const fs::path folder = fs::path(call.source()).parent_path();
  return std::any_of(settings.harness_markers.begin(), settings.harness_markers.end(),
                     [&](const std::string& marker) { return fs::exists(folder / marker); });
}

void GeneratePlain(const Invocation& call, const Settings& settings) {
  Runner runner(settings.served);
  Generate(runner, call, call.output(), settings.served);
}

void CompileWithCounters(const Invocation& call, const Settings& settings) {
  const std::string object = call.output();
  const ScratchFolder scratch(object + ".optbench");
  Invocation to_assembly = call;
  to_assembly.Add(FlagsForCounting(call));
  to_assembly.Add({"-S", "-fverbose-asm", "-fintegrated-as", "-o", scratch / "plain.s"});
  if (call.Has("-MD") || call.Has("-MMD")) {  // Their defaults would follow the new output name.
    if (!call.Has("-MT") && !call.Has("-MQ")) to_assembly.Add({"-MQ", object});
    if (!call.Has("-MF")) to_assembly.Add({"-MF", fs::path(object).replace_extension(".d")});
  }
  Runner runner(settings.served);
  runner.KeepLoaded(call.command()[0]);
  Generate(runner, to_assembly, object, settings.served);
  AssembleWithCounters(runner, call, scratch / "plain.s", object, call.source());
}

// Makes the build tool compile again when `file` changes.
void AddDependency(const Invocation& call, const std::string& file) {
  const std::string list = call.ValueOf("-MF");
  if (file.empty() || !fs::exists(list)) return;
  std::string escaped = " ";
  for (const char c : file) {
    if (c == ' ' || c == '#') escaped += '\\';
    escaped += c == '$' ? "$$" : std::string{c};
  }
  std::string text = ReadFile(list);
  size_t end = text.find('\n');  // Of the first rule, which may be continued over many lines.
  while (end != std::string::npos && end > 0 && text[end - 1] == '\\')
    end = text.find('\n', end + 1);
  WriteFile(list, text.insert(std::min(end, text.size()), escaped));
}

void Compile(Invocation call, const Settings& settings) {
  if (IsHarness(call, settings)) {
    call.Add(settings.harness_flags);
    call.Add({"-fno-lto"});  // Inlined into a benchmark, its functions could not mark a region.
    return Runner().Call(call.command());
  }
  const bool is_c = call.Has("-x") ? call.ValueOf("-x") == "c" || call.ValueOf("-x") == "c-header"
                                   : call.source().ends_with(".c");
  call.Add(is_c ? settings.c_flags : settings.cxx_flags);
  if (!call.makes_object()) {
    Runner().Call(call.command());
  } else if (call.uses_lto()) {
    if (settings.instrument && call.Has("-ffat-lto-objects")) call.Add({"-fno-fat-lto-objects"});
    Runner().Call(call.command());  // Registers are allocated at the link.
  } else if (settings.instrument) {
    CompileWithCounters(call, settings);
  } else {
    GeneratePlain(call, settings);
  }
  AddDependency(call, call.SuffixOf("-fprofile-instr-use="));
  AddDependency(call, settings.path);
}

void Link(Invocation call, const Settings& settings) {
  if (!call.source().empty()) {
    throw Error("cannot compile and link " + call.source() + " in one command. Use -c first");
  }
  Invocation with_flags = call;
  with_flags.Add(settings.link_flags);
  if (!settings.is_clang || (!with_flags.uses_lto() && !LinksBitcode(call))) {
    return Runner().Call(with_flags.command());
  }
  call.Add(ForLinker(settings.link_flags));
  if (!settings.has_lld && call.SuffixOf("--ld-path=").empty()) {  // clang would search PATH.
    throw Error(
        "under LTO the linker generates the code, and " + call.command()[0] +
        " has no ld.lld beside it. Install or build its lld, or add the flag --ld-path=FILE");
  }
  // The key of a ThinLTO cache is the same for two builds of one LLVM revision.
  call.Add({"-fuse-ld=lld", "-Wl,--thinlto-cache-dir="});
  if (settings.instrument) return LinkWithCounters(call, settings.served, settings.nm);
  GeneratePlain(call, settings);
}

// For `compile_time`: appends the CPU microseconds of this call, and its output.
void ReportCost(const Invocation& call) {
  const char* log = std::getenv("OPTBENCH_COSTS");
  if (!log) return;
  const std::string output = fs::absolute(call.output()).lexically_normal();
  std::ofstream(log, std::ios::app) << std::to_string(ChildrenMicroseconds()) + " " + output + "\n";
}

}  // namespace
}  // namespace optbench

int main(int argc, char** argv) {
  using namespace optbench;
  try {
    if (argc < 3) throw Error("usage: optbench-launcher SETTINGS.json COMPILER ARGUMENTS...");
    const auto settings = nlohmann::json::parse(ReadFile(argv[1])).get<Settings>();
    const Invocation call({argv + 2, argv + argc});
    call.links() ? Link(call, settings) : Compile(call, settings);
    ReportCost(call);
    return 0;
  } catch (const CompilerFailed&) {
    return 1;
  } catch (const std::exception& error) {
    std::cerr << "optbench: error: " << error.what() << "\n";
    return 1;
  }
}
