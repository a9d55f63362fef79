#include "session/hook_plan.h"

#include <algorithm>
#include <optional>

#include "base/system.h"
#include "binary/instruction.h"

namespace optbench {
namespace {

using namespace protocol;

constexpr std::string_view kState = "_ZN9benchmark5State";
// The type of the filter follows, which depends on the standard library.
constexpr std::string_view kRunWithFilter =
    "_ZN9benchmark22RunSpecifiedBenchmarksEPNS_17BenchmarkReporterES1_";
constexpr std::string_view kListsOnly = "_ZN9benchmark26FLAGS_benchmark_list_testsE";
// Its functions are virtual, so they survive LTO.
constexpr std::string_view kListeners = "_ZN7testing8internal17TestEventRepeater";
// doctest 2.5 took it out of an unnamed namespace.
constexpr std::string_view kDoctestConsoles[] = {"_ZN7doctest12_GLOBAL__N_115ConsoleReporter",
                                                 "_ZN7doctest15ConsoleReporter"};
// Only Catch2 2 has it, and it is virtual.
constexpr std::string_view kCatch2Only = "_ZN5Catch15ConsoleReporter14testGroupEndedE";
constexpr uint64_t kStubSpacing = 128;

std::optional<Hook> TestHookFor(std::string_view name) {
  if (name == "_ZN7testing8TestInfo3RunEv") return kRunTest;
  if (!name.starts_with(kListeners)) return std::nullopt;
  name.remove_prefix(kListeners.size());
  if (name == "11OnTestStartERKNS_8TestInfoE") return kTestStart;
  if (name == "16OnTestPartResultERKNS_14TestPartResultE") return kTestPart;
  if (name == "9OnTestEndERKNS_8TestInfoE") return kTestEnd;
  return std::nullopt;
}

std::optional<Hook> UnitTestHookFor(std::string_view name) {
  if (name.find('.') != name.npos) return std::nullopt;
  if (name.starts_with("_ZN5Catch10RunContext14runCurrentTestE")) return kCatchTest;
  if (name == "_ZN5Catch10RunContext7runTestERKNS_8TestCaseE") return kCatchChoice;
  for (const std::string_view console : kDoctestConsoles) {
    if (!name.starts_with(console)) continue;
    if (name.substr(console.size()).starts_with("15test_case_startE")) return kDoctestStart;
    if (name.substr(console.size()).starts_with("13test_case_endE")) return kDoctestEnd;
  }
  return std::nullopt;
}

std::optional<StringLayout> StringLayoutIn(std::string_view name) {
  if (!name.starts_with("_ZN7testing") && !name.starts_with("_ZN5Catch")) return std::nullopt;
  const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
  if (has("St7__cxx1112basic_string")) return StringLayout::kGnu;
  if (has("St3__112basic_string")) return StringLayout::kLlvm;
  if (has("St3__212basic_string") || has("St4__Cr12basic_string"))
    return StringLayout::kLlvmAlternate;
  return std::nullopt;
}

std::optional<Hook> LoopHookFor(std::string_view name) {
  // A dot marks a part that the compiler split off, such as `.cold`.
  if (name.find('.') != name.npos) return std::nullopt;
  if (name.starts_with(kRunWithFilter) && name != kRunWithFilter) return kRunBenchmarks;
  if (!name.starts_with(kState)) return std::nullopt;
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
  if (!ArchitectureOf(file)) return sites;
  std::optional<StringLayout> layout;
  bool needs_choice = false;
  file.ForEachSymbol([&](const Symbol& symbol) {
    if (symbol.name == kListsOnly) sites.lists_only = symbol.address;
    if (!symbol.function) return;
    if (const auto hook = LoopHookFor(symbol.name)) sites.loop.emplace(*hook, symbol);
    if (const auto hook = TestHookFor(symbol.name)) sites.test.emplace(*hook, symbol);
    if (const auto hook = UnitTestHookFor(symbol.name)) sites.unit_test.emplace(*hook, symbol);
    needs_choice |= symbol.name.starts_with(kCatch2Only);
    if (!layout) layout = StringLayoutIn(symbol.name);
  });
  // The linker drops PauseTiming and ResumeTiming if nothing calls them, and may inline
  // TestInfo::Run, which only forking needs.
  const auto& loop = sites.loop;
  const auto& test = sites.test;
  if (!loop.contains(kStartLoop) || !loop.contains(kFinishLoop) ||
      !(loop.contains(kNewState) || loop.contains(kNewNamedState))) {
    sites.loop.clear();
  }
  if (!layout || !test.contains(kTestStart) || !test.contains(kTestPart) ||
      !test.contains(kTestEnd)) {
    sites.test.clear();
  }
  const auto& unit_test = sites.unit_test;
  const bool has_catch =
      unit_test.contains(kCatchTest) && (!needs_choice || unit_test.contains(kCatchChoice));
  const bool has_doctest = unit_test.contains(kDoctestStart) && unit_test.contains(kDoctestEnd);
  if (!has_catch && !has_doctest) sites.unit_test.clear();
  sites.string_layout = layout.value_or(StringLayout::kGnu);
  return sites;
}

bool PlanHooks(const Message& module, Hooks HookSites::* harness, Control& control) {
  const ElfFile file(module.path);
  const HookSites sites = FindHookSites(file);
  const Hooks& wanted = sites.*harness;
  control.string_layout = sites.string_layout;
  control.lists_only = module.address + sites.lists_only;
  for (const auto& [hook, symbol] : wanted) {
    const uint64_t address = module.address + symbol.address;
    const uint64_t stub = module.offset + hook * kStubSpacing;
    const std::optional<Detour> detour = ArchitectureOf(file)->make_detour(
        file.Code(symbol.address, symbol.size), address, stub, control.handlers[hook]);
    const bool possible = detour && detour->stub.size() <= sizeof(Patch::bytes);
    // That one only saves time.
    if (hook == kRunBenchmarks && !(control.may_fork && sites.lists_only && possible)) continue;
    if (!possible) {
      throw Error(
          "Cannot hook " + std::string(symbol.name) + " in " + module.path +
          ": its first instructions cannot be moved. Rebuild that library with other flags.");
    }
    AddPatch(control, stub, detour->stub);
    AddPatch(control, address, detour->entry);
    control.originals[hook] = detour->original;
  }
  return !wanted.empty();
}

}  // namespace optbench
