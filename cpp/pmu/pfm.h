// Event lookup. libpfm4 brings its own copy of the kernel's header, so this one includes neither.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace optbench {

// The part of perf_event_attr that says what to count.
struct Event {
  uint32_t type = 0;
  uint64_t config = 0, config1 = 0, config2 = 0;
  bool user = true, kernel = false;
  bool never_zero = false;  // Any code causes it, so 0 means that the counter is dead.
};

// By libpfm4, which also knows perf's generic names and raw codes such as r81d0.
std::optional<Event> EncodeEvent(const std::string& name);

// The events that libpfm4 has for this CPU, as EVENT and EVENT:UMASK.
std::vector<std::string> EventNames();

}  // namespace optbench
