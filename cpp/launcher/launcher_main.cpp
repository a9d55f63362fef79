// optbench-launcher [--repeat] SETTINGS.json COMPILER ARGUMENTS...
//
// Wraps every compile and link of a build: adds the variant's flags, connects a served advisor,
// and for the exact engine stops at assembly, adds counters and assembles. It records each command.
// With --repeat it runs such a record, which has the flags already, and leaves no record itself.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/usage.h"
#include "command/command_record.h"
#include "compile_cache/cached_compile.h"
#include "compile_cache/compiler_call.h"
#include "compile_cache/step_cache.h"
#include "launcher/as_compiler.h"
#include "launcher/checkout.h"
#include "launcher/counted_object.h"
#include "launcher/gcc_lto.h"
#include "launcher/ir_digest.h"
#include "launcher/ir_notes.h"
#include "launcher/lto.h"
#include "launcher/origins.h"

namespace optbench {

// Written by compiler_opt/toolchain/launcher.py.
struct Settings {
  Words c_flags, cxx_flags, link_flags;
  Words harness_flags;    // All that a harness library gets of the variant's flags.
  Words harness_markers;  // A source beside a file of one of these names is part of a harness.
  bool instrument = false;
  bool served = false;
  bool is_clang = true;
  bool chooses_syntax = false;  // It can write another assembly syntax than it reads.
  std::string lld, nm;          // Beside the compiler, if it has them.
  std::string path;             // Of the settings themselves.
  std::string links;            // The folder in which links under LTO keep their code.
  CacheSettings cache;
  bool repeats = false;  // From the command line.

  bool notes_ir() const { return instrument && is_clang; }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CacheSettings, compiler, toolchain, build)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, c_flags, cxx_flags, link_flags, harness_flags,
                                   harness_markers, instrument, served, is_clang, chooses_syntax,
                                   lld, nm, path, links, cache)

namespace {

namespace fs = std::filesystem;

bool IsHarness(const fs::path& source, const Settings& settings) {
  if (source.filename() == "gtest-all.cc") return true;  // Fused, it may lie anywhere.
  return std::any_of(
      settings.harness_markers.begin(), settings.harness_markers.end(),
      [&](const std::string& marker) { return fs::exists(source.parent_path() / marker); });
}

// A unity file that includes a harness's sources, and has no code of its own.
bool OnlyIncludesHarness(const Invocation& call, const Settings& settings) {
  if (!fs::is_regular_file(call.source())) return false;
  Words folders{fs::path(call.source()).parent_path()};
  for (const Argument& each : call.parsed()) {
    if (each.role == Role::kIncludeFolder) folders.push_back(each.value());
  }
  bool found = false;
  std::ifstream file(call.source());
  for (std::string line; std::getline(file >> std::ws, line);) {
    if (line.starts_with("//") || line.starts_with("/*") || line.starts_with('*')) continue;
    if (!line.starts_with('#')) return false;
    if (!line.starts_with("#include")) continue;
    const size_t start = line.find_first_of("\"<") + 1;
    const fs::path name = line.substr(start, line.find_first_of("\">", start) - start);
    const auto holds_it = [&](const fs::path& folder) {
      std::error_code too_long;
      return fs::exists(folder / name, too_long) && IsHarness(folder / name, settings);
    };
    if (std::none_of(folders.begin(), folders.end(), holds_it)) return false;
    found = true;
  }
  return found;
}

void GeneratePlain(const Invocation& call, const Settings& settings) {
  Runner runner(settings.served);
  Generate(runner, call, call.output(), settings.served);
}

// The call has left assembly under the object's name, since clang names its other files after that.
void AddCounters(Runner& runner, const Invocation& call, const std::string& origin) {
  const std::string object = call.output();
  const ScratchFolder scratch(object + ".optbench");
  fs::rename(object, scratch / "plain.s");
  if (call.Has("-save-temps") || !call.SuffixOf("-save-temps=").empty()) {
    const fs::path beside = call.Has("-save-temps=obj") ? fs::path(object).parent_path() : "";
    WriteFile(beside / fs::path(call.source()).stem() += ".s", ReadFile(scratch / "plain.s"));
  }
  AssembleWithCounters(runner, call, scratch / "plain.s", object, origin);
}

// Some builds compile with -S, perhaps edit the assembly, and then assemble it.
void AddCountersToAssembled(const Invocation& call) {
  const Words sources = call.sources();
  if (sources.empty() || !IsCompilersWork(call.output())) return;
  const ScratchFolder scratch(call.output() + ".optbench");
  const std::string& source = sources[0];
  Runner runner;
  if (call.language().empty() ? source.ends_with(".s") : call.language() == "assembler") {
    WriteFile(scratch / "plain.s", ReadFile(source == "-" ? "/dev/stdin" : source));
  } else {
    lseek(STDIN_FILENO, 0, SEEK_SET);  // If that is the source, as_compiler.cpp has made it a file.
    Invocation preprocess =
        call.Without([](const auto& each) { return each.role == Role::kOutput; });
    preprocess.Add({"-E", "-P", "-o", scratch / "plain.s"});
    runner.Call(preprocess.command());
  }
  AssembleWithCounters(runner, call, scratch / "plain.s", call.output(), source);
}

// clang announces the syntax that it reads, even where it writes AT&T's.
void DropIntelHeading(const std::string& path) {
  constexpr std::string_view kHeading = "\t.intel_syntax noprefix\n";
  std::string text = ReadFile(path);
  if (const size_t at = text.find(kHeading); at != std::string::npos) {
    WriteFile(path, text.erase(at, kHeading.size()));
  }
}

void MakeObject(const Invocation& call, const Settings& settings, bool instrument, bool served) {
  BackEnd back_end{{}, [](Runner&, const Invocation&) {}, instrument, served};
  // In Intel's syntax, a global named `si` or `offset` would be read back as something else.
  const bool to_att = settings.chooses_syntax && call.SuffixOf("-masm=") == "intel";
  const std::string& build = settings.cache.build;
  std::optional<std::string> digest;
  if (instrument) {
    back_end.flags = FlagsForCounting(call);
    back_end.flags.emplace_back("-S");
    if (settings.is_clang) {
      back_end.flags.insert(back_end.flags.end(), {"-fverbose-asm", "-fintegrated-as"});
    }
    if (to_att) back_end.flags.insert(back_end.flags.end(), {"-Xclang", "--output-asm-variant=0"});
    back_end.needs_bitcode = settings.is_clang;
    const bool embeds = settings.is_clang && call.Has(Role::kThinLtoIndex);
    if (embeds) back_end.flags.insert(back_end.flags.end(), kEmbedIr.begin(), kEmbedIr.end());
    back_end.read_bitcode = [&](const std::string& bitcode) {
      if (!digest) digest = DigestOfBitcode(bitcode, build);
    };
    back_end.finish = [&, embeds](Runner& runner, const Invocation& step) {
      if (to_att) DropIntelHeading(step.output());
      if (embeds) digest = DigestOfEmbeddedIr(step.output(), build);
      AddCounters(runner, step, call.source());
      // No result has the digest of a repeated command, so that is not worth a second compile.
      if (!digest && settings.is_clang && !settings.repeats && !(served && AsksInliner(call))) {
        digest = DigestOfCompile(runner, call, build);
      }
      NoteDigest(step.output(), digest.value_or(""));
    };
  }
  if (settings.is_clang && CompileThroughCache(call, settings.cache, back_end)) return;
  Runner runner(served);
  if (instrument) runner.KeepLoaded(call.command()[0]);
  Invocation first = call;
  first.Add(back_end.flags);
  Generate(runner, first, call.output(), served);
  back_end.finish(runner, call);
}

// Debug information then names the working directory from the build's folder, and so is the same in
// another build. Split debug information is found through that directory, which must stay whole.
void HideBuildFolder(Invocation& call, const Settings& settings) {
  const auto has = [&](auto... starts) {
    return std::ranges::any_of(call.arguments(),
                               [&](const auto& word) { return (word.starts_with(starts) || ...); });
  };
  const fs::path here = fs::current_path().lexically_relative(settings.cache.build);
  if (settings.is_clang && has("-g") && *here.begin() != ".." &&
      !has("-gsplit-dwarf", "-fdebug-compilation-dir", "-ffile-compilation-dir")) {
    call.Add({"-fdebug-compilation-dir=" + here.string()});
  }
}

void Compile(Invocation& call, const Settings& settings, CommandRecord& record) {
  record.is_harness = IsHarness(call.source(), settings) || OnlyIncludesHarness(call, settings);
  if (record.is_harness) {
    call.Add(settings.harness_flags);
    call.Add({"-fno-lto"});  // Inlined into a benchmark, its functions could not mark a region.
    HideBuildFolder(call, settings);
    if (!call.makes_object()) return Runner().Call(call.command());
    MakeObject(call, settings, false, false);
    if (settings.notes_ir() && call.writes_file()) {  // Its object may hold the time of day.
      NoteDigest(call.output(),
                 Digest(WithoutFolder(ReadFile(call.source()), settings.cache.build)));
    }
    return;
  }
  call.Add(call.compiles_c() ? settings.c_flags : settings.cxx_flags);
  if (settings.is_clang) call.Add(FlagsForProfiledCheckout(call, settings.cache.build));
  HideBuildFolder(call, settings);
  if (!call.makes_object()) {
    if (settings.instrument && call.Has("-S")) call.Add(FlagsForCounting(call));
    call.output().empty() && !call.Has("-S") ? Runner().Call(call.command())
                                             : GeneratePlain(call, settings);
    if (settings.instrument && call.assembles()) AddCountersToAssembled(call);
  } else if (call.uses_lto()) {
    if (settings.instrument && call.Has("-ffat-lto-objects")) call.Add({"-fno-fat-lto-objects"});
    // It inlines, but registers are allocated at the link.
    if (!settings.is_clang || !CompileForLtoThroughCache(call, settings.cache, settings.served)) {
      GeneratePlain(call, settings);
    }
  } else {
    MakeObject(call, settings, settings.instrument, settings.served);
  }
}

void LinkUnderLto(Invocation& call, const Settings& settings, CommandRecord& record) {
  const Invocation as_given = call;
  record.generates_code = true;
  call.Add(ForLinker(settings.link_flags));
  if (settings.lld.empty() && call.SuffixOf("--ld-path=").empty()) {  // clang would search PATH.
    throw Error(
        "under LTO the linker generates the code, and " + call.command()[0] +
        " has no ld.lld beside it. Install or build its lld, or add the flag --ld-path=FILE");
  }
  const bool switched = SwitchToLld(call);
  const LtoSettings lto{settings.instrument, settings.served, settings.lld, settings.nm,
                        settings.cache};
  const fs::path folder = fs::weakly_canonical(settings.links) /
                          fs::weakly_canonical(fs::absolute(call.output())).relative_path();
  std::optional<Words> kept;
  if (!settings.repeats) {  // A repeated link leaves the build's code alone.
    fs::remove_all(folder);
    fs::create_directories(folder);
    kept = LinkFromBackEnds(as_given, settings.link_flags, lto, folder, [&](const auto& back_end) {
      MakeObject(back_end, settings, settings.instrument, settings.served);
      CommandRecord own;
      own.settings = settings.path;
      own.Write(back_end);
    });
  }
  if (kept) {
    record.kept_code = *kept;
  } else if (settings.instrument) {
    LinkWithCounters(call, lto);
  } else if (settings.repeats) {
    GeneratePlain(call, settings);
  } else {
    record.kept_code = LinkKeepingObjects(call, settings.served, folder);
  }
  if (switched) RefuseOldConstructors(call.output());
}

void Link(Invocation& call, const Settings& settings, CommandRecord& record) {
  if (!call.source().empty()) {
    throw Error("cannot compile and link " + call.source() + " in one command. Use -c first");
  }
  Invocation with_flags = call;
  with_flags.Add(settings.link_flags);
  const bool takes_kept_code =
      call.PassesToLinker({"--script=" + fs::weakly_canonical(settings.links).string() + "/"});
  if (settings.is_clang && !takes_kept_code && (with_flags.uses_lto() || LinksBitcode(call))) {
    return LinkUnderLto(call, settings, record);
  }
  call = with_flags;
  if (settings.notes_ir()) return LinkWithDigest(call, call.command(), settings.cache.build);
  settings.instrument ? LinkWithGccCounters(call, settings.path) : Runner().Call(call.command());
}

// The compiler under test is often newer than the project, and warns of more.
void OverlookWarnings(Invocation& call) {
  const auto is_strict = [](const std::string& word) {
    return word.starts_with("-Werror") || word == "-pedantic-errors";
  };
  if (std::ranges::any_of(call.arguments(), is_strict)) call.Add({"-w"});
}

void Launch(Settings settings, Invocation call, bool repeats) {
  if (call.Has(kAsAssembler)) return ActAsAssembler(call);
  if (repeats) {
    settings.c_flags = settings.cxx_flags = settings.link_flags = settings.harness_flags = {};
    settings.repeats = true;
  } else if (!std::getenv(kStrictVariable)) {
    OverlookWarnings(call);
  }
  call = WithRelativeCheckout(call, settings.cache.build);
  CommandRecord record;
  record.settings = settings.path;
  if (!repeats) record.Forget(call);
  call.links() ? Link(call, settings, record) : Compile(call, settings, record);
  if (!repeats) record.Write(call);
  if (const char* records = std::getenv(kOriginsVariable)) {
    const Origins origins(records, settings.cache.build);
    origins.Record(call, origins.OfInputs(call));
  }
  if (const char* log = std::getenv("OPTBENCH_COSTS")) {  // For `compile_time`.
    std::ofstream(log, std::ios::app) << std::to_string(ChildrenMicroseconds()) + "\n";
  }
}

}  // namespace
}  // namespace optbench

int main(int argc, char** argv) {
  using namespace optbench;
  try {
    if (argc < 3) throw Error("usage: optbench-launcher SETTINGS.json COMPILER ARGUMENTS...");
    const std::string_view mode = argv[1];
    if (mode == "--content-name") return !(std::cout << ContentName(argv[2]));
    if (mode == "--as-compiler" && argc > 3)
      return !ActAsCompiler(argv[2], Invocation({argv + 3, argv + argc}));
    const bool repeats = mode == "--repeat" && argc > 3;
    char** const words = argv + (repeats ? 2 : 1);
    Launch(nlohmann::json::parse(ReadFile(words[0])).get<Settings>(),
           Invocation({words + 1, argv + argc}), repeats);
    return 0;
  } catch (const CompilerFailed&) {
    return 1;
  } catch (const std::exception& error) {
    std::cerr << "optbench: error: " << error.what() << "\n";
    return 1;
  }
}
