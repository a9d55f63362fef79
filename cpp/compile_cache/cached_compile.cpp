#include "compile_cache/cached_compile.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <iostream>

#include "base/files.h"
#include "command/stages.h"
#include "compile_cache/compiler_call.h"
#include "compile_cache/step_cache.h"
#include "compile_cache/watched_compiler.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

constexpr char kCacheVariable[] = "OPTBENCH_COMPILE_CACHE";  // Names the folder, if one is used.

// For -march=native. On other CPUs clang reads a file.
std::string CpuModel() {
  std::string model;
#ifdef __x86_64__
  for (const unsigned leaf : {1U, 7U}) {
    unsigned a = 0, b = 0, c = 0, d = 0;
    __get_cpuid_count(leaf, 0, &a, &b, &c, &d);
    if (leaf == 1) b = 0;  // It holds the core's number.
    for (const unsigned word : {a, b, c, d}) model += std::to_string(word) + " ";
  }
#endif
  return model;
}

class TwoSteps {
 public:
  TwoSteps(const Invocation& call, const Cache& cache, std::string context, const BackEnd& back_end)
      : call_(call), cache_(cache), context_(std::move(context)), back_end_(back_end) {}

  void Compile() {
    const Outcome bitcode = IsFromBitcode(call_) ? Outcome{ReadFile(call_.source())} : Optimise();
    if (call_.uses_lto()) {
      WriteOutput(bitcode.product);
    } else if (const CachedStep step = GenerationOf(bitcode.product); !Restore(step.Find())) {
      Generate(step, bitcode.product);
    }
    if (!list_.empty()) WriteFile(list_, bitcode.dependency_list);
    std::cerr << bitcode.messages;
  }

 private:
  // Started only if the cache lacks something.
  WatchedCompiler& compiler() {
    if (!compiler_) compiler_.emplace(call_, back_end_.served, scratch_ / "stdout");
    return *compiler_;
  }

  Outcome Optimise() {
    Invocation front = WithoutBackEndOptions(call_);
    const CachedStep step(cache_, "bitcode", front, context_);
    if (std::optional<Outcome> found = step.Find()) return std::move(*found);

    const Words job = compiler().Job(front);
    const std::string bitcode = scratch_ / "optimised.bc";
    if (NeedsOneStep(job, call_.uses_lto())) throw NeedsFullCompile();
    if (!list_.empty()) {
      front.Add({"-MF", list_});
      if ((front.ValueOf("-MT") + front.ValueOf("-MQ")).empty()) front.Add({"-MQ", call_.output()});
    }
    if (!call_.uses_lto()) front.Add({"-emit-llvm"});
    front.Add({"-fno-crash-diagnostics", "-o", bitcode});
    compiler().runner().Call(front.command());
    Outcome made{ReadFile(bitcode), compiler().TakeMessages(),
                 fs::exists(list_) ? ReadFile(list_) : ""};  // IR includes nothing, and gets none.
    back_end_.read_bitcode(made.product);
    made.accesses = compiler().TakeAccesses(call_.source());
    step.Keep(made, HoldsDirectory(job) || made.product.find(cache_.build()) != std::string::npos);
    return made;
  }

  CachedStep GenerationOf(const std::string& bitcode) const {
    const std::string role = back_end_.instrument ? "instrumented" : "plain";
    const std::string served = back_end_.served ? "served" : "";
    const Invocation rest =
        call_.Without([](const Argument& each) { return each.role == Role::kSource; });
    return {cache_, "objects", rest, context_ + role + served + Digest(bitcode)};
  }

  bool Restore(const std::optional<Outcome>& found) const {
    if (!found) return false;
    if (back_end_.served) {
      WriteFile(scratch_ / "transcript", found->transcript);
      if (!AdvisorAgrees(call_.output())) return false;
    }
    WriteOutput(found->product);
    return true;
  }

  void WriteOutput(const std::string& content) const {
    fs::remove(call_.output());  // It may be a hard link.
    WriteFile(call_.output(), content);
  }

  void Generate(const CachedStep& step, const std::string& bitcode) {
    const std::string input = scratch_ / "optimised.bc";
    WriteFile(input, bitcode);
    back_end_.read_bitcode(bitcode);
    Invocation call = FromBitcode(call_, input);
    call.Add(back_end_.flags);
    optbench::Generate(compiler().runner(), call, call_.output(), back_end_.served);
    back_end_.finish(compiler().runner(), call_);
    // Without the source, it would not say where the cause lies.
    if (!compiler().TakeMessages().empty()) throw NeedsFullCompile();
    Outcome made{ReadFile(call_.output())};
    if (back_end_.served) made.transcript = ReadFile(scratch_ / "transcript");
    made.accesses = compiler().TakeAccesses(input);
    step.Keep(made, false);
  }

  const Invocation& call_;
  const Cache& cache_;
  std::string context_, list_ = call_.dependency_list();
  const BackEnd& back_end_;
  ScratchFolder scratch_{call_.output() + ".two-steps"};
  std::optional<WatchedCompiler> compiler_;
};

}  // namespace

Cache CacheOf(const CacheSettings& settings) {
  const char* folder = std::getenv(kCacheVariable);
  return {folder ? folder : "", settings.build};
}

bool AsksInliner(const Invocation& call) {
  const auto inlines = [](const std::string& word) { return word.ends_with("ml-inliner=release"); };
  return std::ranges::any_of(call.arguments(), inlines);
}

bool CompileThroughCache(const Invocation& call, const CacheSettings& settings,
                         const BackEnd& back_end) try {
  const Cache cache = CacheOf(settings);
  const std::string source = call.source();
  std::error_code missing;
  if ((!cache.exists() && !back_end.needs_bitcode) ||
      !fs::equivalent(call.command()[0], settings.compiler, missing) ||
      std::ifstream(settings.compiler).get() == '#' ||  // A script may do anything.
      !fs::is_regular_file(source) || source.starts_with("/dev/") || !call.writes_file() ||
      call.dependency_list() == "-") {
    return false;
  }
  if (back_end.served && AsksInliner(call)) return false;
  TwoSteps(call, cache, settings.toolchain + CpuModel(), back_end).Compile();
  return true;
} catch (const NeedsFullCompile&) {
  return false;
} catch (const CompilerFailed&) {  // A full compile shows why.
  return false;
}

bool CompileForLtoThroughCache(const Invocation& call, const CacheSettings& settings, bool served) {
  return CompileThroughCache(call, settings, {{}, {}, false, served});
}

}  // namespace optbench
