#include "launcher/lto.h"

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/parallel.h"
#include "binary/elf_file.h"
#include "command/stages.h"
#include "compile_cache/compiler_call.h"
#include "launcher/counted_object.h"
#include "launcher/ir_digest.h"
#include "launcher/ir_notes.h"
#include "launcher/lto_modules.h"
#include "rewriter/rewriter.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

// ThinLTO also leaves each module's assembly beside its input, named after the output.
void RemoveStrays(const Words& inputs, const std::string& output_name) {
  std::set<fs::path> folders;
  for (const fs::path file : inputs) folders.insert(file.parent_path());
  for (const fs::path& folder : folders) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.path().filename().string().starts_with(output_name + ".lto.")) fs::remove(entry);
    }
  }
}

// An inline function that lost to a copy in a native object never reaches the assembly, so its
// name has to come from the bitcode.
std::string ListInlineFunctions(const Invocation& call, const Words& inputs, const std::string& nm,
                                const fs::path& folder) {
  WriteFile(folder / "inputs.rsp", ResponseFile(inputs));
  Runner(false, folder / "symbols")
      .Call({nm, "--defined-only", "--quiet", "@" + (folder / "inputs.rsp").string()});
  constexpr std::string_view kWeakBitcode = "---------------- W ";
  const Words lines = LinesOf(folder / "symbols");
  std::vector<std::string_view> names;
  for (const std::string_view line : lines) {
    // A weak C function is there to be replaced.
    if (line.starts_with(kWeakBitcode) && line.substr(kWeakBitcode.size()).starts_with("_Z")) {
      names.push_back(line.substr(kWeakBitcode.size()));
    }
  }
  WriteFile(folder / "inline.s", InlineList(names) + ".section .note.GNU-stack,\"\",@progbits\n");
  Runner runner;
  Assemble(runner, call, folder / "inline.s", folder / "inline.o");
  return folder / "inline.o";
}

Words InPlaceOfBitcode(const Invocation& call, const FirstLink& first, Words objects,
                       const fs::path& folder) {
  std::ranges::copy(ToLinker(first.OptionsFor(objects, call, folder)), std::back_inserter(objects));
  return objects;
}

// Gives the words with which it has taken `objects` in place of the bitcode.
Words LinkAgain(const Invocation& call, const FirstLink& first, Words objects,
                const LtoSettings& settings, const fs::path& folder) {
  if (const Words inputs = first.BitcodeFiles(); settings.instrument && !inputs.empty()) {
    objects.push_back(ListInlineFunctions(call, inputs, settings.nm, folder));
  }
  Words kept = InPlaceOfBitcode(call, first, objects, folder);
  WriteFile(folder / "second.rsp", ResponseFile(kept));
  Words command = call.command();
  command.insert(command.begin() + 1, "@" + (folder / "second.rsp").string());
  command.insert(command.end(), {"-Xlinker", "--lto-obj-path=" + (folder / "escaped").string()});
  settings.instrument ? LinkWithDigest(call, command, settings.cache.build)
                      : Runner().Call(command);
  if (ElfFile(folder / "escaped").code_size() || fs::exists(folder / "escaped1")) {
    fs::remove(call.output());
    throw Error("cannot measure " + call.output() +
                ": some of its bitcode is in a form that optbench does not know, such as a "
                "prebuilt fat LTO object. Add -fno-lto to the variants' flags");
  }
  return kept;
}

}  // namespace

bool LinksBitcode(const Invocation& call) {
  return std::ranges::any_of(call.parsed(), [](const Argument& each) {
    const std::string file = each.value();
    return (file.ends_with(".o") || file.ends_with(".a")) && each.role != Role::kOutput &&
           fs::is_regular_file(file) && HoldsBitcode(file);
  });
}

bool SwitchToLld(Invocation& call) {
  const auto has = [&](const std::string& option) {
    return std::ranges::any_of(call.arguments(),
                               [&](const auto& word) { return word.find(option) != word.npos; });
  };
  const bool switches = call.SuffixOf("-fuse-ld=").find("lld") == std::string::npos &&
                        call.SuffixOf("--ld-path=").empty();
  if (switches && !has("start-stop-gc")) call.Add({"-Wl,-z,nostart-stop-gc"});
  if (switches && !has("-undefined-version")) call.Add({"-Wl,--undefined-version"});
  // The key of a ThinLTO cache is the same for two builds of one LLVM revision.
  call.Add({"-fuse-ld=lld", "-Wl,--thinlto-cache-dir="});
  return switches;
}

void RefuseOldConstructors(const std::string& linked) {
  const ElfFile file(linked);
  if (file.header().e_type == ET_REL) return;
  if (file.Section(".ctors").empty() && file.Section(".dtors").empty()) return;
  fs::remove(linked);
  throw Error(linked +
              " has functions in .ctors or .dtors, which would not run after lld's link, and LTO "
              "needs lld. Make them __attribute__((constructor)) and ((destructor)), or add "
              "-fno-lto to the variants' flags");
}

std::optional<Words> LinkFromBackEnds(const Invocation& call, const Words& flags,
                                      const LtoSettings& settings, const fs::path& folder,
                                      const std::function<void(const Invocation&)>& compile) {
  Invocation own({call.command()[0]}), front = call;
  own.Add(flags);
  if (settings.served && AsksInliner(own)) return std::nullopt;
  front.Add(ForLinker(WithoutBackEndOptions(own).arguments()));
  SwitchToLld(front);
  std::optional<LtoModules> modules = OptimiseModules(front, settings.cache, settings.lld);
  if (!modules) return std::nullopt;

  std::ranges::copy(own.Without(std::not_fn(IsForBackEnd)).arguments(),
                    std::back_inserter(modules->flags));
  Words objects(modules->bitcode.size());
  InParallel(objects.size(), [&](size_t i) {
    const std::string file = folder / ("module" + std::to_string(i) + ".bc");
    WriteFile(file, modules->bitcode[i]);
    const Invocation back_end = BackEndOf(call.command()[0], modules->flags, file);
    compile(back_end);
    objects[i] = back_end.output();
  });
  return LinkAgain(front, modules->first, objects, settings, folder);
}

Words LinkKeepingObjects(Invocation call, bool served, const fs::path& folder) {
  call.Add(ToLinker(FirstLink::Options(folder)));
  Runner runner(served, folder / "linked");
  Generate(runner, call, call.output(), served);
  return InPlaceOfBitcode(call, FirstLink::Read(folder), FirstLink::Modules(folder), folder);
}

void LinkWithCounters(const Invocation& call, const LtoSettings& settings) {
  const ScratchFolder scratch(call.output() + ".optbench");
  const std::string unique = "optbench-" + std::to_string(getpid());
  Invocation to_assembly = call;
  to_assembly.Add({"-o", scratch / unique, "-Wl,--lto-emit-asm"});
  to_assembly.Add(ToLinker(FirstLink::Options(scratch / "")));
  to_assembly.Add(ForLinker(FlagsForCounting(call)));
  to_assembly.Add(ForLinker(kEmbedIr));
  Runner linker(settings.served, scratch / "linked");
  Generate(linker, to_assembly, call.output(), settings.served);
  const FirstLink first = FirstLink::Read(scratch / "");
  RemoveStrays(first.BitcodeFiles(), unique);

  Words files = FirstLink::Modules(scratch / "");
  InParallel(files.size(), [&](size_t i) {
    const std::string source = files[i], digest = DigestOfEmbeddedIr(source, settings.cache.build);
    Runner runner;
    runner.KeepLoaded(call.command()[0]);
    AssembleWithCounters(runner, call, source, files[i] += ".counted.o", call.output());
    NoteDigest(files[i], digest);
  });
  LinkAgain(call, first, files, settings, scratch / "");
}

}  // namespace optbench
