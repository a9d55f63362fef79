#include "command/stages.h"

#include <algorithm>
#include <span>

namespace optbench {
namespace {

// How the -mllvm options begin that only passes on machine code read.
constexpr std::string_view kBackEndOptions[] = {"align-all-",
                                                "disable-block-placement",
                                                "disable-branch-fold",
                                                "disable-copyprop",
                                                "disable-machine-",
                                                "disable-post-ra",
                                                "disable-postra-",
                                                "disable-tail-duplicate",
                                                "enable-deferred-spilling",
                                                "enable-local-reassign",
                                                "enable-misched",
                                                "enable-post-misched",
                                                "enable-shrink-wrap",
                                                "enable-tail-merge",
                                                "greedy-",
                                                "grow-region-",
                                                "join-",
                                                "misched",
                                                "mlregalloc-",
                                                "pre-RA-sched",
                                                "regalloc",
                                                "split-spill-mode",
                                                "split-threshold-for-reg",
                                                "tail-dup-",
                                                "tail-merge-",
                                                "x86-align-branch",
                                                "x86-cmov-converter"};

// How the options of clang's front end begin with which two steps differ from one.
constexpr std::string_view kNeedOneStep[] = {
    // The back end takes these from the language's options, which bitcode lacks.
    "-ffp-contract=fast", "-exception-model", "-mthread-model", "-fxray",
    // These put the command, or an earlier stage, into the object.
    "-record-command-line", "-dwarf-debug-flags", "-fembed-bitcode",
    // This has the compile run other passes, on code from other modules.
    "-fthinlto-index",
    // These load code that the watcher does not see.
    "-load", "-fpass-plugin",
    // These write other files.
    "-split-dwarf", "-coverage-", "-opt-record-file", "-stats-file", "-ftime-trace",
    "-stack-usage-file", "-fmodules-cache-path", "-fmodule-output"};

// These put the working directory, or the path of every header, into the bitcode.
constexpr std::string_view kHoldDirectory[] = {"-debug-info-macro", "-fcoverage-mapping"};
constexpr std::string_view kDebugInfo[] = {"-debug-info-kind"};
constexpr std::string_view kWholeDirectory[] = {"-fdebug-compilation-dir=/"};

bool StartsWithAny(std::string_view word, std::span<const std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view each) { return word.starts_with(each); });
}

bool HasAny(const Words& job, std::span<const std::string_view> starts) {
  return std::ranges::any_of(job, [&](std::string_view word) {
    return StartsWithAny(word.substr(word.starts_with("--")), starts);
  });
}

bool IsBackEndOption(std::string_view option) {
  option.remove_prefix(std::min(option.find_first_not_of('-'), option.size()));
  return StartsWithAny(option, kBackEndOptions);
}

}  // namespace

bool NeedsOneStep(const Words& job, bool under_lto) {
  return std::ranges::count(job, under_lto ? "-emit-llvm-bc" : "-emit-obj") == 0 ||
         HasAny(job, kNeedOneStep);
}

bool HoldsDirectory(const Words& job) {
  return HasAny(job, kHoldDirectory) || (HasAny(job, kDebugInfo) && HasAny(job, kWholeDirectory));
}

bool IsForBackEnd(const Argument& argument) {
  return argument.role == Role::kBackEnd ||
         (argument.role == Role::kLlvm && IsBackEndOption(argument.value()));
}

Invocation WithoutBackEndOptions(const Invocation& call) { return call.Without(IsForBackEnd); }

bool IsFromBitcode(const Invocation& call) {
  return call.language() == "ir" && !call.Has(Role::kThinLtoIndex) &&
         std::ranges::count(call.arguments(), "-disable-llvm-passes") != 0;
}

Invocation FromBitcode(const Invocation& call, const std::string& bitcode) {
  Invocation rest = call.Without([](const Argument& each) { return each.role == Role::kSource; });
  rest.Add({"-x", "ir", bitcode});
  // The first step has given the warnings about flags.
  rest.Add({"-Xclang", "-disable-llvm-passes", "-fno-crash-diagnostics",
            "-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"});
  return rest;
}

}  // namespace optbench
