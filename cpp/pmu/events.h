#pragma once

#include <linux/perf_event.h>

#include <vector>

#include "pmu/counter_group.h"
#include "pmu/pfm.h"

namespace optbench {

std::vector<perf_event_attr> Attributes(const std::vector<Event>& events);

// A hypervisor may accept an event and then never count it.
bool HasDeadCounter(const std::vector<Event>& events, const Reading& reading);

// Opens the events as a group and counts a little. Returns 0, the errno of the open, EBUSY if the
// group did not stay on the PMU, or ENODATA if a counter is dead. libpfm4 reports a CPU even where
// a VM hides its counters.
int ProbeEvents(const std::vector<Event>& events, const std::vector<int>& cpus);

// Keeps a task on these CPUs; on any, if there are none.
void RestrictToCpus(int pid, const std::vector<int>& cpus);

}  // namespace optbench
