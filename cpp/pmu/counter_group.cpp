#include "pmu/counter_group.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

namespace optbench {

Reading Reading::Since(const Reading& earlier) const {
  Reading change{{}, idle_time - earlier.idle_time, readable && earlier.readable};
  for (size_t i = 0; i < kMaxGroupSize; ++i) change.values[i] = values[i] - earlier.values[i];
  return change;
}

int CounterGroup::Open(std::span<const perf_event_attr> events, pid_t pid) {
  if (events.size() > kMaxGroupSize) return E2BIG;
  for (size_t i = 0; i < events.size(); ++i) {
    perf_event_attr event = events[i];
    const bool leader = i == 0;
    event.size = sizeof event;
    event.inherit = 1;
    event.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    event.disabled = leader;  // The others follow their leader.
    event.enable_on_exec = leader && pid != 0;
    // Not pinned: a pinned group that loses the PMU stops both of its clocks. In a thread or a
    // child, or before a pause, no read would show the loss.
    event.pinned = 0;
    const long fd = syscall(SYS_perf_event_open, &event, pid, -1, leader ? -1 : fds_[0].get(),
                            PERF_FLAG_FD_CLOEXEC);
    if (fd < 0) return errno;
    fds_[i] = Fd(static_cast<int>(fd));
    ioctl(fds_[i].get(), PERF_EVENT_IOC_ID, &ids_[i]);
  }
  return 0;
}

void CounterGroup::Enable() const {
  if (fds_[0]) ioctl(fds_[0].get(), PERF_EVENT_IOC_ENABLE, 0);
}

void CounterGroup::Disable() const {
  if (fds_[0]) ioctl(fds_[0].get(), PERF_EVENT_IOC_DISABLE, 0);
}

bool CounterGroup::intact() const {
  for (size_t i = 0; i < kMaxGroupSize && fds_[i]; ++i) {
    uint64_t id = 0;
    if (ioctl(fds_[i].get(), PERF_EVENT_IOC_ID, &id) != 0 || id != ids_[i]) return false;
  }
  return true;
}

Reading CounterGroup::Read() const {
  Reading reading{{}, 0, true};
  for (size_t i = 0; i < kMaxGroupSize && fds_[i]; ++i) {
    struct {
      uint64_t value, enabled, running;
    } data{};
    // An event in the kernel's error state reads as end of file.
    reading.readable &=
        Retry([&] { return read(fds_[i].get(), &data, sizeof data); }) == sizeof data;
    reading.values[i] = data.value;
    reading.idle_time += data.enabled - data.running;
  }
  return reading;
}

}  // namespace optbench
