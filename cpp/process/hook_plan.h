// Finds a harness's functions in a module, and works out the patches that hook them.
#pragma once

#include <map>
#include <string>

#include "binary/elf_file.h"
#include "runtime/protocol.h"

namespace optbench {

using HookSites = std::map<protocol::Hook, Symbol>;

HookSites FindHookSites(const ElfFile& file);

// Whether the module holds all of Google Benchmark's State that a region needs.
bool HasLoopHooks(const HookSites& sites);

// Adds to control.patches, for a kModule message. False if the module has no harness.
bool PlanHooks(const protocol::Message& module, protocol::Control& control);

}  // namespace optbench
