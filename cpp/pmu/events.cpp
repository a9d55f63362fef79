#include "pmu/events.h"

#include <sched.h>

#include <thread>

namespace optbench {

std::vector<perf_event_attr> Attributes(const std::vector<Event>& events) {
  std::vector<perf_event_attr> attributes;
  for (const Event& event : events) {
    perf_event_attr& attribute = attributes.emplace_back();
    attribute.type = event.type;
    attribute.config = event.config;
    attribute.config1 = event.config1;
    attribute.config2 = event.config2;
    attribute.exclude_user = !event.user;
    attribute.exclude_kernel = !event.kernel;
    // A PMU that cannot tell modes apart refuses every exclusion. Apple's insists on the second.
    attribute.exclude_hv = !(event.user && event.kernel);
    attribute.exclude_guest = attribute.exclude_hv;
  }
  return attributes;
}

void RestrictToCpus(int pid, const std::vector<int>& cpus) {
  if (cpus.empty()) return;
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  // A failure shows up as a counter that did not run all the time.
  sched_setaffinity(pid, sizeof set, &set);
}

bool HasDeadCounter(const std::vector<Event>& events, const Reading& reading) {
  for (size_t i = 0; i < events.size(); ++i) {
    if (events[i].never_zero && reading.values.at(i) == 0) return true;
  }
  return false;
}

int ProbeEvents(const std::vector<Event>& events, const std::vector<int>& cpus) {
  int error = 0;
  std::thread([&] {  // So that the caller keeps its own affinity.
    RestrictToCpus(0, cpus);
    CounterGroup group;
    error = group.Open(Attributes(events), 0);
    if (error) return;
    group.Enable();
    for (int i = 0; i < 100; ++i) sched_getcpu();
    group.Disable();
    const Reading reading = group.Read();
    if (HasDeadCounter(events, reading)) error = ENODATA;
    if (!reading.whole()) error = EBUSY;
  })
      .join();
  return error;
}

}  // namespace optbench
