#include "compile_cache/compiler_call.h"

#include <poll.h>

#include <filesystem>

#include "compile_cache/host.h"

namespace optbench {
namespace {

Host AskAdvisor(const std::string& mark, const std::string& output) {
  const char* address = std::getenv("OPTBENCH_ADVISOR");
  if (!address) throw Error("this build needs its advisor served. Build it through optbench");
  Host server(address);
  server.Send(mark + std::filesystem::absolute(output).lexically_normal().string());
  return server;
}

}  // namespace

Words ForLinker(const Words& flags) {
  std::vector<Argument> arguments;
  ParseArguments(flags, arguments);
  Words result;
  for (const Argument& each : arguments) {
    const Words own = each.role == Role::kLlvm
                          ? Words{"-Xlinker", "-mllvm", "-Xlinker", each.value()}
                          : each.words;
    result.insert(result.end(), own.begin(), own.end());
    if (each.name == kBackEndPlugin) {
      result.insert(result.end(), {"-Xlinker", "--load-pass-plugin=/" + each.value()});
    }
  }
  return result;
}

bool AdvisorAgrees(const std::string& output) { return AskAdvisor("?", output).SaysYes(); }

void Generate(Runner& runner, const Invocation& call, const std::string& output, bool served) {
  if (!served) return runner.Call(call.command());
  const Host server = AskAdvisor("", output);
  const std::string options = server.ReadUntil('\n');
  if (!options.ends_with('\0')) throw Error("the advisor did not start: " + options);

  Words flags;
  for (const std::string& option : SplitAtNuls(options))
    flags.insert(flags.end(), {"-mllvm", option});
  if (call.links()) {
    flags = ForLinker(flags);
    // An advisor has one channel. Backends that share it silently get each other's answers.
    flags.insert(flags.end(), {"-Wl,--thinlto-jobs=1", "-Wl,--lto-partitions=1"});
  }
  Words command = call.command();
  command.insert(command.end(), flags.begin(), flags.end());

  runner.Start(command);
  pollfd events[] = {{server.fd(), POLLIN, 0}, {runner.channel().get(), POLLIN, 0}};
  Retry([&] { return poll(events, 2, -1); });
  // The server speaks or leaves early only on a fault, and clang would then wait for ever.
  const bool fault = events[0].revents != 0;
  if (fault) runner.Kill();
  runner.Wait();
  shutdown(server.fd(), SHUT_WR);
  const std::string message = server.ReadUntil('\0');
  if (fault || !message.empty()) throw Error(message.empty() ? "the advisor went away" : message);
  runner.Check();
}

}  // namespace optbench
