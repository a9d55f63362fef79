// An LD_PRELOAD library that fakes a PMU. Instructions become page faults, and every other hardware
// event becomes the task clock.
//
//   FAKE_PMU_SLOTS=N      a group takes at most N hardware events
//   FAKE_PMU_ERRNO=N      opening a hardware event fails with this error
//   FAKE_PMU_READ=half    a counter ran half the time
//   FAKE_PMU_READ=child   it lost the PMU in a child, which the kernel hides if it is pinned
//   FAKE_PMU_READ=never   it was enabled, but never ran
//   FAKE_PMU_READ=zero    it ran, but stays at 0
//   FAKE_PMU_READ=empty   a counter reads as end of file
//   FAKE_PMU_LATE=1       reads go wrong only after the probe: not in the tool's own threads
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>

enum { kMaxFd = 4096, kArguments = 6 };

static int slots_used[kMaxFd];  // By group leader.
static char faked[kMaxFd], faulty[kMaxFd], pinned[kMaxFd];

static void* Real(const char* name) { return dlsym(RTLD_NEXT, name); }

static long Setting(const char* name) {
  const char* text = getenv(name);
  return text ? strtol(text, NULL, 10) : 0;
}

static long Refuse(long error) {
  errno = (int)error;
  return -1;
}

static long OpenEvent(struct perf_event_attr event, int pid, int cpu, int leader, long flags) {
  long (*real)(long, ...) = Real("syscall");
  const int hardware = event.type == PERF_TYPE_HARDWARE || event.type == PERF_TYPE_HW_CACHE ||
                       event.type == PERF_TYPE_RAW;
  if (hardware) {
    const long slots = Setting("FAKE_PMU_SLOTS");
    if (Setting("FAKE_PMU_ERRNO")) return Refuse(Setting("FAKE_PMU_ERRNO"));
    if (slots && leader >= 0 && slots_used[leader] == slots) return Refuse(EINVAL);
    const int instructions =
        event.type == PERF_TYPE_HARDWARE && event.config == PERF_COUNT_HW_INSTRUCTIONS;
    event.type = PERF_TYPE_SOFTWARE;
    event.config = instructions ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_TASK_CLOCK;
  }
  const long fd = real(SYS_perf_event_open, &event, pid, cpu, leader, flags);
  if (fd < 0 || fd >= kMaxFd) return fd;
  slots_used[fd] = 0;
  slots_used[leader < 0 ? fd : leader] += hardware;
  const int probing = pid == 0 && real(SYS_gettid) != real(SYS_getpid);
  faked[fd] = (char)hardware;
  pinned[fd] = (char)event.pinned;
  faulty[fd] = (char)(hardware && !(probing && Setting("FAKE_PMU_LATE")));
  return fd;
}

long syscall(long number, ...) {
  va_list list;
  va_start(list, number);
  long a[kArguments];
  for (int i = 0; i < kArguments; ++i) a[i] = va_arg(list, long);
  va_end(list);
  if (number == SYS_perf_event_open) {
    return OpenEvent(*(struct perf_event_attr*)a[0], (int)a[1], (int)a[2], (int)a[3], a[4]);
  }
  long (*real)(long, ...) = Real("syscall");
  return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

ssize_t read(int fd, void* buffer, size_t size) {
  ssize_t (*real)(int, void*, size_t) = Real("read");
  const ssize_t got = real(fd, buffer, size);
  if (got <= 0 || fd >= kMaxFd || !faked[fd]) return got;
  struct {
    uint64_t value, enabled, running;
  }* data = buffer;
  ++data->value;  // Any code has instructions, though it may have no page fault.
  const char* fault = getenv("FAKE_PMU_READ");
  if (!fault || !faulty[fd]) return got;
  if (strcmp(fault, "empty") == 0) return 0;
  if (strcmp(fault, "zero") == 0) {
    data->value = 0;
  } else if (strcmp(fault, "never") == 0) {
    data->value = data->running = 0;
  } else {
    data->value = (data->value + 1) / 2;
    data->running /= 2;
    if (strcmp(fault, "child") == 0 && pinned[fd]) data->enabled = data->running;
  }
  return got;
}

int close(int fd) {
  int (*real)(int) = Real("close");
  if (fd >= 0 && fd < kMaxFd) faked[fd] = 0;
  return real(fd);
}
