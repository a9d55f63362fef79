// optbench-guard DIRECTORY OPTIONS TRACE ARGV...
//
// Stands between optbench and a command. When the command ends, or optbench does (even by
// SIGKILL, which closes the socket), it kills everything that the command started.
// Its environment is the command's, with one character before each name.
#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/fd.h"
#include "base/file_trace.h"
#include "base/guard.h"
#include "base/task_filter.h"
#include "base/usage.h"
#include "base/waiting.h"

namespace optbench::guard {
namespace {

void Send(const Report& report, int descriptor = -1) {
  Envelope envelope{report};
  envelope.enclosed.descriptor = descriptor;
  if (descriptor < 0) envelope.message.msg_controllen = 0;
  Retry([&] { return sendmsg(kSocket, &envelope.message, MSG_NOSIGNAL); });
}

// False if the other side has gone.
bool ReadYes(int descriptor) {
  char yes = 0;
  return Retry([&] { return read(descriptor, &yes, 1); }) == 1 && yes;
}

void WriteYes(int descriptor, bool yes) {
  if (write(descriptor, &yes, 1) != 1) _exit(1);
}

// In the command: asks for what the options need, and reports how much of it was granted.
void Prepare(long options, bool wants_trace, int to_guard) {
  const int listener = options & kWatchTasks ? FilterTasks(true) : -1;
  const bool lacks_listener = (options & kWatchTasks) && listener < 0;
  WriteYes(to_guard, wants_trace || lacks_listener || (options & kReportExecs));
  const bool traced = ReadYes(to_guard);
  if (wants_trace && traced)
    FilterFiles(options & kBuilds);  // If that fails, no note says kStarted.
  int granted = traced ? static_cast<int>(options & kReportExecs) : 0;
  if (listener >= 0 || (lacks_listener && traced && FilterTasks(false) == 0))
    granted |= kWatchTasks;
  if ((options & kFixedAddresses) && personality(ADDR_NO_RANDOMIZE) != -1) {
    granted |= kFixedAddresses;
  }
  Send({.event = kForked, .value = getpid(), .granted = granted}, listener);
}

// False if optbench objects to what a stopped task is about to do.
bool Review(pid_t task, int status, long options, FileTrace& trace) {
  unsigned long stop = 0;
  if (status >> 16 == PTRACE_EVENT_SECCOMP) ptrace(PTRACE_GETEVENTMSG, task, 0L, &stop);
  if (stop) {
    Send({stop == kStartsTask ? kTaskStarts : kTaskLacksRuntime, task});
    if (!ReadYes(kSocket)) return false;
  }
  if (status >> 16 == PTRACE_EVENT_EXEC && (options & kReportExecs)) {
    Send({kExecuted, task});
    if (!ReadYes(kSocket)) return false;
  }
  trace.Resume(task, status);
  return true;
}

// A process's peak outlasts exec, and most of ours is code that has run and is not needed again.
void ForgetPeak() {
  const Fd peak(openat(kUntraced, "/proc/self/clear_refs", O_WRONLY | O_CLOEXEC));
  const auto drop_code = [](dl_phdr_info* module, size_t, void*) {
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W)) continue;
      const uintptr_t start = module->dlpi_addr + segment.p_vaddr, into = start % getpagesize();
      madvise(reinterpret_cast<void*>(start - into), segment.p_memsz + into, MADV_DONTNEED);
    }
    return 0;
  };
  dl_iterate_phdr(drop_code, nullptr);
  std::ignore = write(peak.get(), "5", 1);
}

[[noreturn]] void BecomeCommand(char** argv, long options, int to_guard) {
  if (!ReadYes(kSocket)) _exit(127);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  setpgid(0, 0);  // A command that signals its own group must not hit the guard.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  std::vector<char*> entries;
  for (char** entry = environ; *entry; ++entry) entries.push_back(*entry + 1);
  clearenv();
  for (char* entry : entries) putenv(entry);
  if (options & kNoteWaits) {
    const Moment start = Moment::Take({});
    if (write(to_guard, &start, sizeof start) != sizeof start) _exit(127);
  }
  if (options & kNotePeak) ForgetPeak();
  if (chdir(argv[1]) == 0) execvp(argv[4], argv + 4);
  Send({kCannotStart, errno});
  _exit(127);
}

// `end` has the command's own delay, and the sleeps of its children too.
int64_t Waited(int from_command, Moment end) {
  Moment start;
  if (recv(from_command, &start, sizeof start, MSG_DONTWAIT) != sizeof start) return 0;
  end.cpu = 1000 * ChildrenMicroseconds();
  return end.WaitedSince(start);
}

constexpr int kParent = 4, kChildrensFaults = 11;  // As proc(5) numbers the fields.

long StatField(pid_t pid, int field) {
  char text[512];
  std::snprintf(text, sizeof text, "/proc/%d/stat", pid);
  const Fd stat(open(text, O_RDONLY));
  const ssize_t size = stat ? read(stat.get(), text, sizeof text - 1) : -1;
  if (size <= 0) return 0;
  text[size] = '\0';
  const char* at = std::strrchr(text, ')');  // The end of the second field.
  for (int number = 2; at && number < field; ++number) at = std::strchr(at + 1, ' ');
  return at ? std::strtol(at, nullptr, 10) : 0;
}

// As a subreaper we inherit every orphan, so killing children until none is left kills the tree.
void KillDescendants() {
  for (pid_t reaped = 0; (reaped = waitpid(-1, nullptr, WNOHANG)) != -1;) {
    if (reaped > 0) continue;
    DIR* processes = opendir("/proc");
    if (!processes) return;
    while (const dirent* entry = readdir(processes)) {
      const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
      if (pid > 0 && StatField(pid, kParent) == getpid()) kill(pid, SIGKILL);
    }
    closedir(processes);
    usleep(200);
  }
}

int Guard(char** argv) {
  fcntl(kSocket, F_SETFD, FD_CLOEXEC);
  // Gives up the terminal, so that a command that prompts on it fails rather than hangs. A new
  // session would do that too, but would also escape the user's `nice`.
  ioctl(Fd(open("/dev/tty", O_RDWR | O_NONBLOCK)).get(), TIOCNOTTY);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigset_t handled;
  sigemptyset(&handled);
  for (int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&handled, signal);
  sigprocmask(SIG_BLOCK, &handled, nullptr);
  const Fd signals(signalfd(-1, &handled, SFD_CLOEXEC));

  const long options = std::strtol(argv[2], nullptr, 10);
  FileTrace trace(argv[3], options);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return 1;
  const pid_t command = fork();
  if (command < 0) return 1;
  if (command == 0) {
    Prepare(options, *argv[3], ends[1]);
    BecomeCommand(argv, options, ends[1]);
  }
  close(ends[1]);
  trace.Begin(command);
  WriteYes(ends[0], ReadYes(ends[0]) && FileTrace::Attach(command));

  using namespace std::chrono;
  int status = SIGKILL;
  std::optional<steady_clock::time_point> deadline;  // Once the command has ended.
  bool in_vain = false;
  const std::string schedstat = "/proc/" + std::to_string(command) + "/schedstat";
  Moment end{.sleeps = -1};  // Its exit counts as one.
  for (bool running = true; running;) {
    pollfd events[] = {{kSocket, POLLRDHUP, 0}, {signals.get(), POLLIN, 0}};
    const int wait =
        deadline ? std::max<int>(0, ceil<milliseconds>(*deadline - steady_clock::now()).count())
                 : -1;
    in_vain = Retry([&] { return poll(events, 2, wait); }) == 0;
    signalfd_siginfo signal{};
    if (in_vain || events[0].revents || read(signals.get(), &signal, sizeof signal) < 0) break;
    if (options & kNoteWaits) {
      end.wall = Now(CLOCK_MONOTONIC);
      if (!deadline) {  // Before the files go away.
        end.delay = RunDelay(schedstat.c_str());
        end.childrens_faults = StatField(command, kChildrensFaults);
      }
    }
    int child_status = 0;
    pid_t pid = 0;
    rusage used{};
    // Bounded, so that a stream of traced calls cannot hide that optbench has ended.
    for (int i = 0; i < 64 && (pid = wait4(-1, &child_status, WNOHANG, &used)) > 0; ++i) {
      if (WIFSTOPPED(child_status)) {
        if (!Review(pid, child_status, options, trace)) break;
        continue;
      }
      trace.Ended(pid, child_status, used.ru_maxrss);
      end.sleeps += used.ru_nvcsw;
      if (pid == command) {
        status = child_status;
        deadline = steady_clock::now() + seconds(kChildSeconds);
      }
    }
    if (pid > 0) raise(SIGCHLD);
    const bool waits = pid >= 0 && (options & kWaitForChildren) && WIFEXITED(status);
    running = signal.ssi_signo == SIGCHLD && (!deadline || waits);
  }
  KillDescendants();
  trace.Finish();
  Send({kExited, status, ChildrenMicroseconds(), in_vain, Waited(ends[0], end), 0,
        ChildrenPeakKibibytes()});
  return 0;
}

}  // namespace
}  // namespace optbench::guard

int main(int argc, char** argv) { return argc > 4 ? optbench::guard::Guard(argv) : 2; }
