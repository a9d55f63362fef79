#include "compile_cache/runner.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "base/system.h"
#include "binary/elf_file.h"
#include "compile_cache/fork_server.h"
#include "compile_cache/watcher.h"

namespace optbench {
namespace {

constexpr int kLost = -1;  // In place of a wait status.

// Not so for a wrapper, which must not be forked in clang's place, or for a clang with LLVM linked
// in, which has no large library to load.
bool LoadsLlvm(const std::string& compiler) {
  bool found = false;
  ElfFile(compiler).ForEachImport(
      [&](std::string_view name) { found |= name.starts_with("LLVMInitialize"); });
  return found;
}

const Fd& Library() {
  // By descriptor, because LD_PRELOAD cannot hold a path with a space.
  static const Fd library(open(
      std::filesystem::read_symlink("/proc/self/exe").replace_filename(kForkServerLibrary).c_str(),
      O_RDONLY | O_CLOEXEC));
  return library;
}

Words OurEnvironment() {
  Words entries;
  for (char** entry = environ; *entry; ++entry) entries.emplace_back(*entry);
  return entries;
}

int StatusOf(pid_t child) {
  int status = kLost;
  Retry([&] { return waitpid(child, &status, 0); });
  return status;
}

int StatusFrom(const Fd& server) {
  int status = kLost;
  Retry([&] { return recv(server.get(), &status, sizeof status, MSG_WAITALL); });
  return status;
}

}  // namespace

Runner::~Runner() {
  channel_ = Fd();
  if (loaded_) StatusOf(pid_);
}

void Runner::KeepLoaded(const std::string& compiler) {
  if (!Library() || !LoadsLlvm(compiler)) return;
  int ends[2];
  Checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "socketpair");
  channel_ = Fd(ends[0]);
  {
    const Fd servers_end(ends[1]);
    Words environment = OurEnvironment();
    if (!notes_) Preload(PathOf(Library()), environment);
    environment.push_back(kForkServerVariable + ("=" + std::to_string(servers_end.get())));
    Spawn({compiler, "--version"}, environment, &servers_end);
  }
  loaded_ = StatusFrom(channel_) == 0;
  if (!loaded_) StatusOf(pid_);  // It has another C library, say.
}

void Runner::Call(const Words& command) {
  Start(command);
  Wait();
  Check();
}

void Runner::Start(const Words& command) {
  program_ = command[0];
  if (loaded_) {
    std::string words = NulEnded(command);
    const size_t size = words.size();
    words.insert(0, reinterpret_cast<const char*>(&size), sizeof size);
    for (std::string_view rest = words; !rest.empty();) {
      rest.remove_prefix(Checked(send(channel_.get(), rest.data(), rest.size(), MSG_NOSIGNAL),
                                 "cannot start " + program_));
    }
  } else {
    Pipe alive;
    Spawn(command, OurEnvironment(), killable_ ? &alive.write : nullptr);
    channel_ = std::move(alive.read);
  }
}

void Runner::Kill() const { kill(-pid_, SIGKILL); }

void Runner::Wait() { status_ = loaded_ ? StatusFrom(channel_) : StatusOf(pid_); }

void Runner::Check() const {
  // As when memory runs out. It can have said nothing.
  if (status_ == kLost || (WIFSIGNALED(status_) && WTERMSIG(status_) == SIGKILL)) {
    throw Error(program_ + " was killed. If memory ran out, build with fewer jobs");
  }
  if (status_ != 0) throw CompilerFailed();
}

void Runner::Spawn(Words command, Words environment, const Fd* inherited) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (!stdout_path_.empty()) {
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, stdout_path_.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0666);
  }
  if (notes_) {
    Preload(PathOf(Library()), environment);
    environment.push_back(kWatchVariable + ("=" + std::to_string(notes_->get())));
    posix_spawn_file_actions_adddup2(&files, notes_->get(), notes_->get());
    posix_spawn_file_actions_adddup2(&files, messages_->get(), STDERR_FILENO);
  }
  if (inherited) posix_spawn_file_actions_adddup2(&files, inherited->get(), inherited->get());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (killable_) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawnp(&pid_, command[0].c_str(), &files, &attributes,
                                 Pointers(command).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error) throw Error("cannot start " + command[0] + ": " + Reason(error));
}

}  // namespace optbench
