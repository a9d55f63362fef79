#include "process/hook_plan.h"

#include <algorithm>
#include <optional>

#include "binary/x86.h"
#include "process/system.h"

namespace optbench {
namespace {

using namespace protocol;

constexpr std::string_view kState = "_ZN9benchmark5State";
constexpr uint64_t kStubSpacing = 128;

std::optional<Hook> HookFor(std::string_view name) {
  // A dot marks a part that the compiler split off, such as `.cold`.
  if (!name.starts_with(kState) || name.find('.') != name.npos) return std::nullopt;
  name.remove_prefix(kState.size());
  if (name == "16StartKeepRunningEv") return kStartLoop;
  if (name == "17FinishKeepRunningEv") return kFinishLoop;
  if (name == "11PauseTimingEv") return kPauseLoop;
  if (name == "12ResumeTimingEv") return kResumeLoop;
  // The constructor's full name depends on the version and on the standard library.
  if (!name.starts_with("C1E") || name.find("ThreadManager") == name.npos) return std::nullopt;
  return name[3] == 'l' || name[3] == 'x' ? kNewState : kNewNamedState;
}

void AddPatch(Control& control, uint64_t address, const std::vector<uint8_t>& bytes) {
  Patch& patch = control.patches[control.patch_count++];
  patch.address = address;
  patch.size = static_cast<uint32_t>(bytes.size());
  std::copy(bytes.begin(), bytes.end(), patch.bytes);
}

}  // namespace

HookSites FindHookSites(const ElfFile& file) {
  HookSites sites;
  file.ForEachSymbol([&](const Symbol& symbol) {
    if (const std::optional<Hook> hook = HookFor(symbol.name); hook && symbol.function) {
      sites.emplace(*hook, symbol);
    }
  });
  return sites;
}

// The linker may have dropped PauseTiming and ResumeTiming if no benchmark calls them.
bool HasLoopHooks(const HookSites& sites) {
  return sites.contains(kStartLoop) && sites.contains(kFinishLoop) &&
         (sites.contains(kNewState) || sites.contains(kNewNamedState));
}

bool PlanHooks(const Message& module, Control& control) {
  const ElfFile file(module.path);
  const HookSites sites = FindHookSites(file);
  if (!HasLoopHooks(sites)) return false;
  for (const auto& [hook, symbol] : sites) {
    const uint64_t address = module.address + symbol.address;
    const uint64_t stub = module.offset + hook * kStubSpacing;
    const std::optional<x86::Detour> detour =
        file.machine() == EM_X86_64 ? x86::MakeDetour(file.Code(symbol.address, symbol.size),
                                                      address, stub, control.handlers[hook])
                                    : std::nullopt;
    if (!detour || detour->stub.size() > sizeof(Patch::bytes)) {
      throw Error("Cannot hook " + std::string(symbol.name) + " in " + module.path +
                  ". Only `time` can be measured for this executable.");
    }
    AddPatch(control, stub, detour->stub);
    AddPatch(control, address, detour->entry);
    control.originals[hook] = detour->original;
  }
  return true;
}

}  // namespace optbench
