#include "session/tasks.h"

#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <fstream>

#include "base/system.h"
#include "base/task_filter.h"

namespace optbench {
namespace {

// Such a child borrows its parent's counters while the parent stands still.
bool IsVfork(const seccomp_data& call, const std::string& task) {
  uint64_t flags = call.nr == SYS_clone ? call.args[0] : 0;
  if (call.nr == SYS_clone3) {
    std::ifstream(task + "mem")
        .seekg(static_cast<off_t>(call.args[0]))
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

std::string Objection(const seccomp_notif& request, const protocol::Control& control) {
  const std::string task = "/proc/" + std::to_string(request.pid) + "/";
  const bool started = request.data.nr != SYS_prctl;
  if (started && (control.starting[request.pid % std::size(control.starting)] ||
                  IsVfork(request.data, task) || !HasCounters(task))) {
    return "";
  }
  std::string name;
  std::getline(std::ifstream(task + "comm"), name);
  return (started ? name +
                        " starts a thread or child that cannot be counted: by a raw clone, or "
                        "inside libc, as for a timer"
                  : "the child " + name +
                        " is not counted: it started without optbench's runtime, as after a change "
                        "of user, namespace or environment, or with -static") +
         ". Use the valgrind or perf engine";
}

}  // namespace

std::string ReviewTask(const Fd& listener, const protocol::Control& control) {
  pollfd waiting{listener.get(), POLLIN, 0};
  seccomp_notif request{};
  if (!listener || poll(&waiting, 1, 0) <= 0 || !(waiting.revents & POLLIN) ||
      ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) {
    return "";
  }
  std::string objection = Objection(request, control);
  seccomp_notif_resp answer{request.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  if (objection.empty()) ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_SEND, &answer);
  return objection;
}

}  // namespace optbench
