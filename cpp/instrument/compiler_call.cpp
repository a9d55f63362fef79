#include "instrument/compiler_call.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "process/system.h"

namespace optbench {
namespace {

// `inherited` stays open for as long as the command or any child of it lives.
pid_t Spawn(Words command, const std::string& stdout_path, const Fd* inherited = nullptr) {
  const std::vector<char*> argv = Pointers(command);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (!stdout_path.empty()) {
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, stdout_path.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0666);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (inherited) {
    fcntl(inherited->get(), F_SETFD, 0);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);  // To kill its linker with it.
  }
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error) throw Error("cannot start " + command[0] + ": " + Reason(error));
  return pid;
}

bool Succeeds(pid_t pid) {
  int status = 0;
  Checked(Retry([&] { return waitpid(pid, &status, 0); }), "waitpid");
  return status == 0;
}

Fd ConnectToAdvisor() {
  const char* name = std::getenv("OPTBENCH_ADVISOR");
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (!name || std::strlen(name) >= sizeof address.sun_path) {
    throw Error("this build needs its advisor served. Build it through optbench");
  }
  std::memcpy(address.sun_path + 1, name, std::strlen(name));  // After a NUL: an abstract name.
  Fd server(Checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  Checked(connect(server.get(), reinterpret_cast<sockaddr*>(&address),
                  offsetof(sockaddr_un, sun_path) + 1 + std::strlen(name)),
          "cannot reach the advisor");
  return server;
}

std::string ReadUntil(const Fd& server, char end) {
  std::string text;
  for (char c = 0; Retry([&] { return read(server.get(), &c, 1); }) == 1 && c != end;) text += c;
  return text;
}

}  // namespace

void Call(const Words& command, const std::string& stdout_path) {
  if (!Succeeds(Spawn(command, stdout_path))) throw CompilerFailed();
}

Words ForLinker(const Words& flags) {
  Words result;
  for (size_t i = 0; i < flags.size(); ++i) {
    const bool joined = flags[i].starts_with("-mllvm=");
    if (joined || (flags[i] == "-mllvm" && i + 1 < flags.size())) {
      result.insert(result.end(),
                    {"-Xlinker", "-mllvm", "-Xlinker", joined ? flags[i].substr(7) : flags[++i]});
    } else {
      result.push_back(flags[i]);
    }
  }
  return result;
}

void CallAdvised(const Invocation& call, const std::string& output,
                 const std::string& stdout_path) {
  const Fd server = ConnectToAdvisor();
  const std::string request = std::filesystem::absolute(output).lexically_normal().string() + "\n";
  Checked(send(server.get(), request.data(), request.size(), MSG_NOSIGNAL), "asking the advisor");
  const std::string base = ReadUntil(server, '\n');
  if (!std::filesystem::exists(base + ".in")) throw Error("the advisor did not start: " + base);

  Words flags{"-mllvm", "-regalloc-evict-interactive-channel-base=" + base};
  if (call.links()) {
    flags = ForLinker(flags);
    // There is one channel. Backends that share it silently get each other's answers.
    flags.insert(flags.end(), {"-Wl,--thinlto-jobs=1", "-Wl,--lto-partitions=1"});
  }
  Words command = call.command();
  command.insert(command.end(), flags.begin(), flags.end());

  Pipe alive;
  const pid_t compiler = Spawn(command, stdout_path, &alive.write);
  alive.write = Fd();
  pollfd events[] = {{server.get(), POLLIN, 0}, {alive.read.get(), POLLIN, 0}};
  Retry([&] { return poll(events, 2, -1); });
  // The server speaks or leaves early only on a fault, and clang would then wait for ever.
  const bool fault = events[0].revents != 0;
  if (fault) kill(-compiler, SIGKILL);
  const bool succeeded = Succeeds(compiler);
  shutdown(server.get(), SHUT_WR);
  const std::string message = ReadUntil(server, '\0');
  if (fault || !message.empty()) throw Error(message.empty() ? "the advisor went away" : message);
  if (!succeeded) throw CompilerFailed();
}

}  // namespace optbench
