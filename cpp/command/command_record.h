// Keeps what it takes to repeat a compile or link, for compiler_opt/building/replays.py.
//
// A record is a file of fields that each end in a NUL: the output, the working directory, the
// launcher's settings, the compiler and its arguments.
#pragma once

#include "base/files.h"
#include "command/invocation.h"

namespace optbench {

// In the folder `commands` beside the settings. `call` is as the build tool gave it.
inline void RecordCommand(const std::filesystem::path& settings, const Invocation& call) {
  namespace fs = std::filesystem;
  if (call.output().empty() || !(call.links() || call.makes_object())) return;
  const std::string output = fs::weakly_canonical(fs::absolute(call.output()));
  Words fields{output, fs::current_path(), settings, call.command()[0]};
  fields.insert(fields.end(), call.arguments().begin(), call.arguments().end());
  const fs::path folder = settings.parent_path() / "commands";
  fs::create_directories(folder);
  WriteFile(folder / std::to_string(std::hash<std::string>()(output)), NulEnded(fields));
}

}  // namespace optbench
