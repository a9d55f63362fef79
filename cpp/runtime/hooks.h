#pragma once

#include "runtime/channel.h"

namespace optbench::runtime {

// Has the host find the harness's functions in the loaded modules, and sends them to our handlers.
// Patching works on prebuilt executables and static libraries, where interposing does not.
void InstallHooks();

void AddGoogleBenchmarkHandlers();
void AddGoogleTestHandlers();
void AddUnitTestHandlers();

// Reads the program's std::string at `at`, and moves past it.
inline const char* ReadString(const char*& at) {
  using enum protocol::StringLayout;
  const char* string = at;
  const auto* words = reinterpret_cast<const char* const*>(string);
  const protocol::StringLayout layout = control->string_layout;
  at += layout == kGnu ? 32 : 24;
  if (layout == kGnu) return words[0];
  if (layout == kLlvm) return string[0] & 1 ? words[2] : string + 1;
  return string[23] & 0x80 ? words[0] : string;
}

template <typename Function>
void SetHandler(protocol::Hook hook, Function* handler) {
  control->handlers[hook] = reinterpret_cast<uint64_t>(handler);
}

template <typename... Arguments>
void CallOriginal(protocol::Hook hook, Arguments... arguments) {
  reinterpret_cast<void (*)(Arguments...)>(control->originals[hook])(arguments...);
}

}  // namespace optbench::runtime
