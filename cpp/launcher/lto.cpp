#include "launcher/lto.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <set>

#include "base/files.h"
#include "binary/elf_file.h"
#include "binary/table_format.h"
#include "compile_cache/compiler_call.h"
#include "launcher/archive.h"
#include "launcher/counted_object.h"
#include "launcher/ir_digest.h"
#include "launcher/ir_notes.h"
#include "rewriter/rewriter.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

using Inputs = std::map<std::string, std::vector<Member>>;  // By the name that lld has for each.

bool HasBitcode(const std::vector<Member>& members) {
  return std::any_of(members.begin(), members.end(), std::mem_fn(&Member::IsBitcode));
}

Words ToLinker(const Words& options) {
  Words words;
  for (const std::string& option : options) words.insert(words.end(), {"-Xlinker", option});
  return words;
}

Inputs BitcodeInputs(const Words& linked) {
  std::set<std::string> files;
  for (const std::string& input : linked) files.insert(FileOfInput(input));
  files.erase("");
  Inputs inputs;
  for (const std::string& file : files) {
    if (auto members = MembersOf(file); HasBitcode(members)) inputs[file] = std::move(members);
  }
  return inputs;
}

Words FilesOf(const Inputs& inputs) {
  Words files;
  for (const auto& [file, members] : inputs) files.push_back(fs::absolute(file));
  return files;
}

// ThinLTO also leaves each module's assembly beside its input, named after the output.
void RemoveStrays(const Inputs& inputs, const std::string& output_name) {
  std::set<fs::path> folders;
  for (const fs::path file : FilesOf(inputs)) folders.insert(file.parent_path());
  for (const fs::path& folder : folders) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.path().filename().string().starts_with(output_name + ".lto.")) fs::remove(entry);
    }
  }
}

// The modules are PREFIX, PREFIX1, PREFIX2 and so on, some of them empty.
Words ModulesAt(const std::string& prefix) {
  Words sources;
  std::string source = prefix;
  for (int task = 1; fs::exists(source); source = prefix + std::to_string(task++)) {
    if (!fs::is_empty(source)) sources.push_back(source);
  }
  return sources;
}

Words InstrumentModules(const Invocation& call, const Words& sources, const std::string& build) {
  Words objects = sources;
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(
      std::min<size_t>(sources.size(), std::thread::hardware_concurrency()));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      Runner runner;
      runner.KeepLoaded(call.command()[0]);
      for (size_t i = 0; (i = next++) < sources.size();) {
        const std::string digest = DigestOfEmbeddedIr(sources[i], build);
        AssembleWithCounters(runner, call, sources[i], objects[i] += ".counted.o", call.output());
        NoteDigest(objects[i], digest);
      }
    });
  }
  for (std::future<void>& worker : workers) worker.get();
  return objects;
}

// An inline function that lost to a copy in a native object never reaches the assembly, so its
// name has to come from the bitcode.
std::string ListInlineFunctions(const Invocation& call, const Inputs& inputs, const std::string& nm,
                                const ScratchFolder& scratch) {
  WriteFile(scratch / "inputs.rsp", ResponseFile(FilesOf(inputs)));
  Runner(false, scratch / "symbols")
      .Call({nm, "--defined-only", "--quiet", "@" + scratch / "inputs.rsp"});
  constexpr std::string_view kWeakBitcode = "---------------- W ";
  const Words lines = LinesOf(scratch / "symbols");
  std::vector<std::string_view> names;
  for (const std::string_view line : lines) {
    // A weak C function is there to be replaced.
    if (line.starts_with(kWeakBitcode) && line.substr(kWeakBitcode.size()).starts_with("_Z")) {
      names.push_back(line.substr(kWeakBitcode.size()));
    }
  }
  WriteFile(scratch / "inline.s", InlineList(names) + ".section .note.GNU-stack,\"\",@progbits\n");
  Runner runner;
  Assemble(runner, call, scratch / "inline.s", scratch / "inline.o");
  return scratch / "inline.o";
}

std::string GlobFor(const std::string& path) {
  std::string glob;
  for (const char c : path) {
    // lld cuts the option at its first `=`.
    glob += c == '='                                                         ? "?"
            : std::string_view("\\*?[]{}").find(c) == std::string_view::npos ? std::string{c}
                                                                             : std::string{'\\', c};
  }
  return glob;
}

// Options that make lld see each input without its bitcode, however the command names it.
Words WithoutBitcode(const Inputs& inputs, const fs::path& folder) {
  Words options;
  for (auto [file, members] : inputs) {
    std::erase_if(members, std::mem_fn(&Member::IsBitcode));
    std::string rest = "/dev/null";
    if (!members.empty()) {
      rest = folder / (std::to_string(options.size()) + ".a");
      WriteFile(rest, ArchiveOf(members));
    }
    options.push_back("--remap-inputs=" + GlobFor(file) + "=" + rest);
  }
  return options;
}

// `input` is as lld writes it.
bool IsNative(const std::string& input, const Inputs& inputs) {
  const std::string file = FileOfInput(input);
  const auto mixed = inputs.find(file);
  if (mixed == inputs.end()) return !file.empty();
  return std::ranges::any_of(mixed->second, [&](const Member& each) {
    return file + "(" + each.name + ")" == input && !each.IsBitcode();
  });
}

// A native member stays in the link, constructors and all, after LTO has removed the reference
// that brought it in.
Words KeepExtracted(const Inputs& inputs, const std::string& reasons) {
  Words options;
  for (const std::string& line : LinesOf(reasons)) {  // Reference, member and symbol.
    const size_t start = line.find('\t') + 1, end = line.rfind('\t');
    if (IsNative(line.substr(start, end - start), inputs)) {
      options.push_back("--undefined=" + line.substr(end + 1));
    }
  }
  return options;
}

bool IsInName(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

// What a linker script calls that native input.
std::string PatternFor(const std::string& input, const Inputs& inputs) {
  const auto safe = [](std::string name) {
    std::ranges::replace_if(name, [](char c) { return !IsInName(c) && c != '.'; }, '?');
    return name;
  };
  const std::string file = FileOfInput(input);
  if (file == input) return safe(file);
  const fs::path member = input.substr(file.size() + 1, input.size() - file.size() - 2);
  return (inputs.contains(file) ? "*" : safe(file)) + ":*" + safe(member.filename());
}

// A second link takes its inputs in another order. This option puts constructors, and the entries
// of those linker sets that `files` have, back into the order in which the first took `linked`.
Words KeepOrder(const Invocation& call, const Words& linked, const Inputs& inputs,
                const Words& files, const std::string& script) {
  if (call.has_linker_script()) return {};  // That one has the say.
  std::set<std::string> names{".init_array", ".fini_array"};
  for (const std::string& path : files) {
    const ElfFile file(path);
    for (const ElfSection& section : file.sections()) {
      if ((section.header.sh_flags & SHF_ALLOC) && std::ranges::all_of(section.name, IsInName)) {
        names.emplace(section.name);
      }
    }
  }
  names.erase(table::kCounterSection);
  Words patterns;
  for (const std::string& input : linked) {
    if (IsNative(input, inputs)) patterns.push_back(PatternFor(input, inputs));
  }
  patterns.emplace_back("*");  // lld adds the code that it generates last.
  std::ostringstream text;
  for (const std::string& name : names) {
    text << "OVERWRITE_SECTIONS { " << Quoted(name) << " : {\n";
    if (name.starts_with('.')) text << "*(SORT_BY_INIT_PRIORITY(" << name << ".*))\n";
    for (const std::string& pattern : patterns) text << pattern << "(" << name << ")\n";
    text << "} }\n";
  }
  WriteFile(script, text.str());
  return {"--script=" + script};
}

}  // namespace

bool LinksBitcode(const Invocation& call) {
  return std::ranges::any_of(call.parsed(), [](const Argument& each) {
    const std::string file = each.value();
    return (file.ends_with(".o") || file.ends_with(".a")) && each.role != Role::kOutput &&
           fs::is_regular_file(file) && HasBitcode(MembersOf(file));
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

Words LinkKeepingObjects(Invocation call, bool served, const fs::path& folder) {
  call.Add(ToLinker({"--lto-obj-path=" + (folder / "module").string(), "--trace", "--no-demangle",
                     "--why-extract=" + (folder / "reasons").string()}));
  Runner runner(served, folder / "linked");
  Generate(runner, call, call.output(), served);
  const Words linked = LinesOf(folder / "linked");
  const Inputs inputs = BitcodeInputs(linked);
  Words words = ModulesAt(folder / "module");
  for (const Words& options :
       {WithoutBitcode(inputs, folder), KeepExtracted(inputs, folder / "reasons"),
        KeepOrder(call, linked, inputs, {call.output()}, folder / "order")}) {
    std::ranges::copy(ToLinker(options), std::back_inserter(words));
  }
  return words;
}

void LinkWithCounters(const Invocation& call, bool served, const std::string& nm,
                      const std::string& build) {
  const ScratchFolder scratch(call.output() + ".optbench");
  const std::string unique = "optbench-" + std::to_string(getpid());
  Invocation first = call;
  first.Add({"-o", scratch / unique});
  first.Add(ToLinker({"--lto-emit-asm", "--lto-obj-path=" + scratch / "module", "--trace",
                      "--no-demangle", "--why-extract=" + scratch / "reasons"}));
  first.Add(ForLinker(FlagsForCounting(call)));
  first.Add(ForLinker(kEmbedIr));
  Runner runner(served, scratch / "linked");
  Generate(runner, first, call.output(), served);
  const Words linked = LinesOf(scratch / "linked");
  const Inputs inputs = BitcodeInputs(linked);
  RemoveStrays(inputs, unique);

  // These go first, since they hold only the definitions that won.
  Words objects = InstrumentModules(call, ModulesAt(scratch / "module"), build);
  if (!inputs.empty()) objects.push_back(ListInlineFunctions(call, inputs, nm, scratch));
  WriteFile(
      scratch / "second.rsp",
      ResponseFile(objects) + ResponseFile(ToLinker(WithoutBitcode(inputs, scratch / ""))) +
          ResponseFile(ToLinker(KeepExtracted(inputs, scratch / "reasons"))) +
          ResponseFile(ToLinker(KeepOrder(call, linked, inputs, objects, scratch / "order"))));
  Invocation second = call;
  second.Add(ToLinker({"--lto-obj-path=" + scratch / "uncounted"}));
  Words command = second.command();
  command.insert(command.begin() + 1, "@" + scratch / "second.rsp");
  LinkWithDigest(call, command, build);
  if (ElfFile(scratch / "uncounted").code_size() || fs::exists(scratch / "uncounted1")) {
    fs::remove(call.output());
    throw Error("the exact engine cannot count " + call.output() +
                ": some of its bitcode is in a form that it does not know, such as a prebuilt "
                "fat LTO object. Add -fno-lto to the variants' flags");
  }
}

}  // namespace optbench
