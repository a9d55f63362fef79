#include "session/tasks.h"

#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <fstream>

#include "base/system.h"
#include "base/task_filter.h"

namespace optbench {
namespace {

// The filter itself can read the flags of clone(), but not those of clone3().
bool IsVfork(const seccomp_notif& request) {
  uint64_t flags = 0;
  if (request.data.nr == SYS_clone3) {
    std::ifstream("/proc/" + std::to_string(request.pid) + "/mem")
        .seekg(static_cast<off_t>(request.data.args[0]))
        .read(reinterpret_cast<char*>(&flags), sizeof flags);
  }
  return flags & CLONE_VFORK;
}

// The first mapping of our memory is the Control.
bool HasCounters(const std::string& task) {
  std::ifstream maps(task + "maps");
  int mappings = 0;
  for (std::string line; std::getline(maps, line);)
    mappings += line.ends_with("/memfd:optbench (deleted)");
  return mappings > 1;
}

// qemu makes a plain fork of every clone that is not a thread, and the filter lets that pass. But
// the first thing that it does in the child is to start a thread of its own.
bool IsExpectedFork(const std::string& task, protocol::Control& control) {
  struct stat threads{};  // A folder has two links, and one for each thread.
  if (stat((task + "task").c_str(), &threads) != 0 || threads.st_nlink != 3) return false;
  return --control.expected_forks >= 0;
}

std::string Objection(pid_t id, bool started, protocol::Control& control, bool emulated) {
  const std::string task = "/proc/" + std::to_string(id) + "/";
  if (started && (control.starting[id % std::size(control.starting)] || !HasCounters(task))) {
    return "";
  }
  if (started && emulated && IsExpectedFork(task, control)) return "";
  std::string name;
  std::getline(std::ifstream(task + "comm"), name);
  return (started ? name +
                        " starts a thread or child that cannot be counted: by a raw clone, or "
                        "inside libc, as for a timer"
                  : "the child " + name +
                        " is not counted: it started without optbench's runtime, as after a change "
                        "of user, namespace or environment, or with -static") +
         ". Use the valgrind or perf engine" + (emulated ? ", on the CPU that it is for" : "");
}

}  // namespace

std::string ReviewTask(Process& process, protocol::Control& control, bool emulated) {
  if (const guard::Report* stop = process.stopped_task()) {
    std::string objection =
        Objection(stop->value, stop->event == guard::kTaskStarts, control, emulated);
    if (objection.empty()) process.Continue();
    return objection;
  }
  const Fd& listener = process.listener();
  pollfd waiting{listener.get(), POLLIN, 0};
  seccomp_notif request{};
  if (!listener || poll(&waiting, 1, 0) <= 0 || !(waiting.revents & POLLIN) ||
      ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) {
    return "";
  }
  const bool started = request.data.nr != SYS_getsid;
  std::string objection =
      IsVfork(request) ? ""
                       : Objection(static_cast<pid_t>(request.pid), started, control, emulated);
  seccomp_notif_resp answer{request.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  if (objection.empty()) ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_SEND, &answer);
  return objection;
}

}  // namespace optbench
