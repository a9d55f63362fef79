#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/process.h"

namespace optbench {

// Makes `command` run under `tool`, which is Callgrind's executable, simulating no more than its
// `events` need. Valgrind gets the empty `folder` for its libraries, dumps and logs. Without
// `from_start`, nothing counts until the runtime says so.
void RunUnderCallgrind(Command& command, const std::filesystem::path& tool,
                       const std::filesystem::path& folder, const std::vector<std::string>& events,
                       bool from_start);

// Whether a dump with this trigger was written because a child was about to start, or because the
// process was about to execute another program.
bool PrecedesChild(std::string_view trigger);
bool PrecedesExec(std::string_view trigger);

}  // namespace optbench
