#include "launcher/as_compiler.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "command/single_steps.h"
#include "launcher/origins.h"

namespace optbench {

// Written by compiler_opt/suites/wrapper.py, which also reads the two logs.
struct CompilerSettings {
  Words launcher;
  Words c_probe_flags, cxx_probe_flags, question_flags;  // What these get of the variant's flags.
  Words forgiven;  // The files whose warnings have stopped the build.
  bool has_driver_only = false;
  std::string build, objects, records, compilers;  // Folders.
  std::string failures;      // Gets an empty field as a command starts, and its files if it fails.
  std::string outputs;       // Gets each file that is made.
  std::string copy, source;  // Of the user's tree, if there is one, and the tree itself.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompilerSettings, launcher, c_probe_flags, cxx_probe_flags,
                                   question_flags, forgiven, has_driver_only, build, objects,
                                   records, compilers, failures, outputs, copy, source)

namespace {

namespace fs = std::filesystem;

Words Followed(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// Of autoconf, libtool, Meson, CMake, or a Makefile that tries a flag.
bool IsOfProbe(const std::string& file) {
  const std::string path = fs::absolute(file), name = fs::path(file).stem();
  const auto has = [&](auto... parts) { return ((path.find(parts) != path.npos) || ...); };
  return file == "/dev/null" || name.starts_with("conftest") ||
         has("/meson-private/", "/CMakeScratch/", "/CMakeTmp/", "/CompilerIdC", "/_CMakeLTOTest");
}

// The command as one would run it by hand with the variant's flags.
Words ByHand(const Invocation& call, const CompilerSettings& settings) {
  const bool is_cxx =
      fs::path(call.command()[0]).filename().string().find("++") != std::string::npos ||
      (!call.compiles_c() && !(call.source() + call.language()).empty());
  return Followed(call.command(), is_cxx ? settings.cxx_probe_flags : settings.c_probe_flags);
}

// A compiler that is a script may call another by the very name that we go by.
void RemoveFromPath(const std::string& folder) {
  const char* path = std::getenv("PATH");
  std::string rest = path ? path : "";
  if (const size_t start = rest.find(folder + ":"); start != rest.npos) {
    setenv("PATH", rest.erase(start, folder.size() + 1).c_str(), 1);
  }
}

void Append(const std::string& log, const Words& fields) {
  std::ofstream(log, std::ios::app) << NulEnded(fields);
}

Fd InMemory() { return Fd(Checked(memfd_create("stream", MFD_CLOEXEC), "memfd_create")); }

// So that it can be read twice.
void KeepStdin() {
  const Fd copy = InMemory();
  WriteFile(PathOf(copy), {std::istreambuf_iterator<char>(std::cin), {}});
  dup2(copy.get(), STDIN_FILENO);
}

[[noreturn]] void Become(Words command) {
  execv(command[0].c_str(), Pointers(command).data());
  throw Error("cannot start " + command[0] + ": " + Reason(errno));
}

struct Attempt {
  bool succeeded;
  std::string said;
};

Attempt Try(Words command, bool reads_stdin) {
  if (reads_stdin) lseek(STDIN_FILENO, 0, SEEK_SET);
  const Fd messages = InMemory();
  const pid_t child = Checked(fork(), "fork");
  if (child == 0) {
    dup2(messages.get(), STDERR_FILENO);
    Become(std::move(command));
  }
  int status = -1;
  Retry([&] { return waitpid(child, &status, 0); });
  return {status == 0, ReadFile(PathOf(messages))};
}

// Any step may be a hand-written probe, which has to get the same answer in every build. So where
// only the launcher fails, the build goes on, and the failure counts if that code is to be
// measured.
Attempt RunStep(const Invocation& step, const CompilerSettings& settings) {
  const Origins origins(settings.records, settings.build);
  Notes notes = origins.OfInputs(step);
  // An earlier link may have kept this file, under a second name.
  if (fs::is_regular_file(step.output())) fs::remove(step.output());
  Words command = step.command();
  // __FILE__ would differ from variant to variant.
  const auto names_copy = [&](const auto& word) { return word.find(settings.copy) != word.npos; };
  if (!settings.copy.empty() && !step.links() && std::ranges::any_of(command, names_copy)) {
    command.insert(command.begin() + 1,
                   "-fmacro-prefix-map=" + settings.copy + "=" + settings.source);
  }
  Attempt attempt = Try(Followed(settings.launcher, command), step.Has("-"));
  if (!attempt.succeeded) {
    const Attempt bare = Try(ByHand(step, settings), step.Has("-"));
    notes.insert("failed " + attempt.said);
    if (bare.succeeded) attempt = bare;
  }
  if (attempt.succeeded) origins.Record(step, notes);
  if (fs::is_regular_file(step.output())) {
    Append(settings.outputs, {fs::absolute(step.output()).lexically_normal()});
  }
  return attempt;
}

Attempt Run(const Invocation& call, const CompilerSettings& settings) {
  if (call.Has("-")) KeepStdin();
  // The launcher silences complaints of unused arguments, so the driver is asked for them.
  Attempt driver = settings.has_driver_only
                       ? Try(Followed(ByHand(call, settings), {"-fdriver-only"}), false)
                       : Attempt{true, ""};
  if (!driver.succeeded) return driver;
  Attempt all{true, ""};
  for (const Invocation& step :
       MakesCode(call) ? SingleSteps(call, settings.build, settings.objects) : std::vector{call}) {
    const Attempt attempt = RunStep(step, settings);
    all = {attempt.succeeded, all.said + attempt.said};
    if (!all.succeeded) break;
  }
  return {all.succeeded, all.said.empty() ? driver.said : all.said};
}

}  // namespace

bool ActAsCompiler(const std::string& settings_file, Invocation call) {
  const auto settings = nlohmann::json::parse(ReadFile(settings_file)).get<CompilerSettings>();
  RemoveFromPath(settings.compilers);
  Words files(!call.output().empty(), call.output());
  for (const Argument& each : call.parsed()) {
    if (each.is_file()) files.push_back(each.value());
  }
  if (files.empty()) Become(Followed(call.command(), settings.question_flags));
  const bool only_prints = !MakesCode(call) && call.output().empty() && !call.Has("-S");
  if (only_prints || std::ranges::any_of(files, IsOfProbe)) Become(ByHand(call, settings));

  setenv(kStrictVariable, "1", 1);
  unsetenv(kOriginsVariable);  // Only here is it known whether the bare compiler had to step in.
  Words names = call.sources().empty() ? Words{files[0]} : call.sources();
  for (std::string& name : names)
    name = fs::absolute(name == "-" ? files[0] : name).lexically_normal();
  if (std::ranges::find_first_of(names, settings.forgiven) != names.end()) call.Add({"-w"});
  Append(settings.failures, {""});
  const Attempt attempt = Run(call, settings);
  std::cerr << attempt.said;
  if (!attempt.succeeded) Append(settings.failures, names);
  return attempt.succeeded;
}

}  // namespace optbench
