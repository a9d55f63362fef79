#include "session/callgrind_command.h"

#include <sys/resource.h>

#include <algorithm>

namespace optbench {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::string_view kDumpBefore = "--dump-before=";
// A child starts with a copy of the counts that have not been written out, and exec loses them.
// Callgrind misses a name that comes after a longer one which starts with it.
constexpr const char* kBeforeChild[] = {"fork",         "vfork",         "posix_spawn",
                                        "posix_spawnp", "posix_spawn@*", "posix_spawnp@*"};
constexpr const char* kBeforeExec[] = {"execve", "execveat", "fexecve"};

bool Names(std::string_view trigger, const auto& functions) {
  if (!trigger.starts_with(kDumpBefore)) return false;
  trigger.remove_prefix(kDumpBefore.size());
  return std::ranges::count(functions, trigger.substr(0, trigger.find('@'))) > 0;
}

// What the program would get without Valgrind, which by itself gives no more than 16 MiB.
rlim_t StackSize() {
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur, 1 << 20, 1 << 30);
}

Words Options(const Words& events, bool from_start) {
  Words options{"--callgrind-out-file=",  // optbench-callgrind completes it.
                "--tool=callgrind",
                "--quiet",
                "--command-line-only=yes",  // Whatever VALGRIND_OPTS and .valgrindrc say.
                "--vgdb=no",
                "--trace-children=yes",
                "--sigill-diagnostics=yes",
                "--fair-sched=yes",  // Or a thread that spins can starve the one that it waits for.
                "--main-stacksize=" + std::to_string(StackSize()),
                from_start ? "--instr-atstart=yes" : "--instr-atstart=no"};
  // There libc goes through argv[0], which has the name of the build's folder.
  options.insert(options.end(), {"--toggle-collect=__init_misc", "--collect-atstart=yes"});
  // CallGraph reads dumps of this shape.
  options.insert(options.end(), {"--dump-instr=yes", "--dump-line=no", "--compress-pos=no",
                                 "--demangle=no", "--show-below-main=yes"});
  const auto of_branches = [](const std::string& event) { return event.starts_with('B'); };
  const auto of_caches = [&](const std::string& event) {
    return event != "Ir" && !of_branches(event);
  };
  const bool branches = std::ranges::any_of(events, of_branches);
  const bool caches = std::ranges::any_of(events, of_caches);
  if (branches) options.emplace_back("--branch-sim=yes");
  if (caches) {  // It would take the sizes from this machine's CPU.
    options.insert(options.end(),
                   {"--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"});
  }
  // Or it drops the loads whose value is never used, and the branches whose outcome it can tell.
  if (branches || caches) options.emplace_back("--vex-iropt-level=0");
  for (const char* name : kBeforeChild) options.push_back(std::string(kDumpBefore) + name);
  for (const char* name : kBeforeExec) options.push_back(std::string(kDumpBefore) + name);
  return options;
}

}  // namespace

void RunUnderCallgrind(Command& command, const fs::path& tool, const fs::path& folder,
                       const Words& events, bool from_start) {
  const fs::path ours = fs::path(command.guard).parent_path();
  const std::string name = tool.filename();  // Such as callgrind-amd64-linux.
  const std::string core = "vgpreload_core" + name.substr(name.find('-')) + ".so";
  fs::create_symlink(tool, folder / "callgrind");
  fs::create_symlink(tool.parent_path() / core, folder / core);
  fs::create_symlink(ours / "optbench-callgrind-start.so", folder / ("vgpreload_" + name + ".so"));

  Words words = Options(events, from_start);
  words.insert(words.begin(), ours / "optbench-callgrind");
  words.push_back("--log-file=" + (folder / "%p.log").string());  // Not in the program's output.
  command.argv.insert(command.argv.begin(), words.begin(), words.end());

  Words& environment = command.environment;
  const auto sets = [](std::string_view start) {
    return [start](const std::string& entry) { return entry.starts_with(start); };
  };
  std::erase_if(environment, sets("VALGRIND_LIB="));
  environment.push_back("VALGRIND_LIB=" + folder.string());
  // Or a function's first call would pay for finding it, among our libraries too.
  if (std::ranges::none_of(environment, sets("LD_BIND_NOW="))) {
    environment.emplace_back("LD_BIND_NOW=1");
  }
}

bool PrecedesChild(std::string_view trigger) { return Names(trigger, kBeforeChild); }
bool PrecedesExec(std::string_view trigger) { return Names(trigger, kBeforeExec); }

}  // namespace optbench
