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
    // These load code that the watcher does not see.
    "-load", "-fpass-plugin",
    // These write other files.
    "-split-dwarf", "-coverage-", "-opt-record-file", "-stats-file", "-ftime-trace",
    "-stack-usage-file", "-fmodules-cache-path", "-fmodule-output"};

// These put the working directory into the bitcode.
constexpr std::string_view kHoldDirectory[] = {"-debug-info-kind", "-fcoverage-mapping"};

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

bool NeedsOneStep(const Words& job) {
  return std::ranges::count(job, "-emit-obj") == 0 || HasAny(job, kNeedOneStep);
}

bool HoldsDirectory(const Words& job) { return HasAny(job, kHoldDirectory); }

Invocation WithoutBackEndOptions(const Invocation& call) {
  const Words& words = call.arguments();
  Words kept{call.command()[0]};
  for (size_t i = 0; i < words.size(); ++i) {
    const bool is_value = kept.back().starts_with("-X");
    if (!is_value && words[i] == "-mllvm" && i + 1 < words.size() &&
        IsBackEndOption(words[i + 1])) {
      ++i;
    } else if (is_value ||
               (words[i] != "-ffunction-sections" && words[i] != "-funique-section-names" &&
                !(words[i].starts_with("-mllvm=") && IsBackEndOption(&words[i][7])))) {
      kept.push_back(words[i]);
    }
  }
  return Invocation(kept);
}

Invocation FromBitcode(const Invocation& call, const std::string& bitcode) {
  Words words = call.arguments();
  const auto source = std::find(words.rbegin(), words.rend(), call.source());
  *source = bitcode;
  words.insert(source.base() - 1, {"-x", "ir"});
  words.insert(words.begin(), call.command()[0]);
  // The first step has given the warnings about flags.
  words.insert(words.end(), {"-Xclang", "-disable-llvm-passes", "-fno-crash-diagnostics",
                             "-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"});
  return Invocation(words);
}

}  // namespace optbench
