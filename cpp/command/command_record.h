// The one record of each compile and link. compiler_opt/building/commands/record.py reads it, and
// says what the fields mean.
#pragma once

#include "command/invocation.h"

namespace optbench {

struct CommandRecord {
  std::string settings;  // The launcher's file. The records are in `commands` beside it.
  bool is_harness = false;
  bool generates_code = false;  // Of a link under LTO.
  Words kept_code;              // With these words first, that link takes the code that it made.

  // Before the command runs, so that a failure leaves no record of an earlier one.
  void Forget(const Invocation& call) const;
  // Once it has succeeded. `call` has the variant's flags.
  void Write(const Invocation& call) const;
};

}  // namespace optbench
