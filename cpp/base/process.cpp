#include "base/process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "base/system.h"

namespace optbench {
namespace {

std::vector<std::string> GuardArguments(const Command& command) {
  std::vector<std::string> words{command.guard, command.directory, std::to_string(command.options),
                                 command.trace};
  words.insert(words.end(), command.argv.begin(), command.argv.end());
  return words;
}

// Under other names, so that LD_PRELOAD does not apply to the guard itself. As arguments, every
// user of the machine could read them.
std::vector<std::string> GuardEnvironment(const Command& command) {
  std::vector<std::string> entries;
  entries.reserve(command.environment.size());
  for (const std::string& entry : command.environment) entries.push_back("+" + entry);
  return entries;
}

Fd Open(const std::string& path, int flags) {
  if (path.empty()) return {};
  return Fd(Checked(open(path.c_str(), flags | O_CLOEXEC, 0666), "Cannot open " + path));
}

pid_t SpawnGuard(const Command& command, const Fd& socket, const Fd& output) {
  const Fd input = Open(command.stdin_path.empty() ? "/dev/null" : command.stdin_path, O_RDONLY);
  const Fd to_stdout = Open(command.stdout_path, O_WRONLY | O_CREAT | O_TRUNC);
  // In one file, the two must share their position.
  const Fd to_stderr = Open(command.stderr_path == command.stdout_path ? "" : command.stderr_path,
                            O_WRONLY | O_CREAT | O_TRUNC);
  const Fd& out = to_stdout ? to_stdout : output;
  const Fd& error_out = to_stderr ? to_stderr : command.stderr_path.empty() ? output : out;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, out.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, error_out.get(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, socket.get(), guard::kSocket);

  // In a process group of its own, the guard survives whatever kills ours. Python ignores
  // some signals, which the command must not inherit.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> words = GuardArguments(command), entries = GuardEnvironment(command);
  const std::vector<char*> argv = Pointers(words);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, argv[0], &files, &attributes, argv.data(), Pointers(entries).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error) throw Error("Cannot start " + command.argv.at(0) + ": " + Reason(error));
  return pid;
}

}  // namespace

Process::Process(const Command& command, OnOutput on_output)
    : program_(command.argv.at(0)), on_output_(std::move(on_output)) {
  {
    int ends[2];
    Checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), "socketpair");
    socket_ = Fd(ends[0]);
    const Fd guard_end(ends[1]);
    Pipe output;
    guard_ = SpawnGuard(command, guard_end, output.write);
    output_ = std::move(output.read);
  }
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  ReadReport();
}

Process::~Process() {
  socket_ = Fd();
  Retry([&] { return waitpid(guard_, nullptr, 0); });
}

void Process::Continue() {
  last_.event = guard::kForked;
  Checked(Retry([&] { return send(socket_.get(), "\1", 1, MSG_NOSIGNAL); }),
          "Starting " + program_);
}

void Process::Poll(std::chrono::milliseconds timeout, int other) {
  pollfd events[] = {{output_.get(), POLLIN, 0},
                     {socket_.get(), POLLIN, 0},
                     {other, POLLIN, 0},
                     {listener_.get(), POLLIN, 0}};
  if (poll(events, 4, static_cast<int>(timeout.count())) <= 0) return;
  if (events[0].revents) ReadOutput();
  if (events[1].revents) ReadReport();
  if (events[3].revents & POLLHUP) listener_ = Fd();
}

void Process::Kill() {
  shutdown(socket_.get(), SHUT_WR);
  while (!ended()) ReadReport();
}

int64_t Process::PeakMemory() const {
  if (ended()) return last_.peak_kibibytes * 1024;
  std::ifstream status("/proc/" + std::to_string(pid_) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoll(line.substr(6)) * 1024;
  }
  return 0;
}

std::string DescribeStatus(int status) {
  if (!WIFSIGNALED(status)) return "exit status " + std::to_string(WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name ? std::string("SIG") + name : "signal " + std::to_string(WTERMSIG(status));
}

void Process::ReadReport() {
  guard::Envelope envelope;
  if (Retry([&] { return recvmsg(socket_.get(), &envelope.message, MSG_CMSG_CLOEXEC); }) <= 0) {
    throw Error("optbench-guard ended before " + program_ + " did.");
  }
  last_ = envelope.report;
  if (last_.event == guard::kCannotStart) {
    throw Error("Cannot start " + program_ + ": " + Reason(last_.value));
  }
  if (last_.event == guard::kForked) {
    pid_ = last_.value;
    granted_ = last_.granted;
    listener_ = Fd(envelope.enclosed.descriptor);
  }
  if (last_.event == guard::kExecuted) {
    ++execs_;
    send(socket_.get(), "\1", 1, MSG_NOSIGNAL);  // It fails only after Kill().
  }
  while (ended() && ReadOutput()) {
  }
}

bool Process::ReadOutput() {
  char buffer[1 << 16];
  const ssize_t size = Retry([&] { return read(output_.get(), buffer, sizeof buffer); });
  if (size > 0) on_output_({buffer, static_cast<size_t>(size)});
  return size > 0;
}

}  // namespace optbench
