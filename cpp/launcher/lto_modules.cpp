#include "launcher/lto_modules.h"

#include <algorithm>

#include "base/files.h"
#include "base/parallel.h"
#include "binary/elf_file.h"
#include "command/stages.h"
#include "compile_cache/watched_compiler.h"
#include "launcher/ir_digest.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

// The linker's options without their dashes, and with the values of two joined to them.
Words OptionsIn(const Words& job) {
  Words options;
  for (size_t i = 1; i < job.size(); ++i) {
    if (!job[i].starts_with('-')) continue;
    std::string name = job[i].substr(job[i].starts_with("--") ? 2 : 1);
    if ((name == "mllvm" || name == "plugin-opt") && i + 1 < job.size()) name += "=" + job[++i];
    options.push_back(name);
  }
  return options;
}

// Whatever this misses shows as other code, or as an option that clang refuses.
Words FlagsLike(const Words& job, const Invocation& call) {
  Words flags{"-ffunction-sections", "-fdata-sections", "-faddrsig", "-w", "-Qunused-arguments"};
  if (!call.target().empty()) flags.push_back("--target=" + call.target());
  for (const std::string& word : call.arguments()) {
    if (word == "-m32" || word.starts_with("-mcmodel=")) flags.push_back(word);
  }
  std::string level = "2", own_level, model = "-fno-pic";
  for (std::string option : OptionsIn(job)) {
    const auto take = [&](std::string_view start) {
      const bool fits = option.starts_with(start);
      if (fits) option.erase(0, start.size());
      return fits;
    };
    if (option == "pie" || option == "shared" || option == "r") {
      model = "-fPIC";
    } else if (take("lto-O") || take("plugin-opt=O")) {
      level = option == "3" ? "3" : "2";
    } else if (take("lto-CGO")) {
      own_level = option;
    } else if (take("plugin-opt=mcpu=")) {
      flags.push_back((call.targets_aarch64() ? "-mcpu=" : "-march=") + option);
    } else if (take("mllvm=-") || take("plugin-opt=-")) {
      if (option == "split-machine-functions") {
        flags.push_back("-f" + option);
      } else if (!take("function-sections") && !take("data-sections") && !take("debugger-tune")) {
        flags.insert(flags.end(), {"-mllvm", "-" + option});
      }
    }
  }
  flags.insert(flags.end(), {"-O" + (own_level.empty() ? level : own_level), model});
  return flags;
}

std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Each relocation's place, kind, addend, and the name of its symbol or of that symbol's section.
std::string RelocationsOf(const ElfFile& file, const ElfSection& section) {
  const ElfSection& table = file.sections().at(section.header.sh_link);
  const std::string_view names = AsText(file.sections().at(table.header.sh_link).contents);
  Elf_Data *entries = elf_getdata(section.handle, nullptr),
           *symbols = elf_getdata(table.handle, nullptr);
  std::ostringstream text;
  GElf_Rela entry{};
  for (int i = 0; gelf_getrela(entries, i, &entry); ++i) {
    GElf_Sym symbol{};
    gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(entry.r_info)), &symbol);
    const std::string_view name = names.substr(symbol.st_name);
    text << entry.r_offset << ' ' << GELF_R_TYPE(entry.r_info) << ' ' << entry.r_addend << ' '
         << name.substr(0, name.find('\0')) << '\n';
    if (symbol.st_shndx < std::min<size_t>(file.sections().size(), SHN_LORESERVE)) {
      text << file.sections()[symbol.st_shndx].name;
    }
  }
  return text.str();
}

// All that an object gives to the loaded program.
std::string CodeOf(const std::string& object) {
  const ElfFile file(object);
  std::string text;
  for (const ElfSection& section : file.sections()) {
    const GElf_Shdr& header = section.header;
    if ((header.sh_flags & SHF_ALLOC) && header.sh_size) {
      text.append(section.name).append(AsText(section.contents));
      text += std::to_string(header.sh_size) + " " + std::to_string(header.sh_addralign);
    } else if (header.sh_type == SHT_RELA &&
               (file.sections().at(header.sh_info).header.sh_flags & SHF_ALLOC)) {
      text += RelocationsOf(file, section);
    }
  }
  return text;
}

// What a linked file defines, exports and imports, in whatever order.
std::multiset<std::string> OutlineOf(const std::string& linked) {
  const ElfFile file(linked);
  std::multiset<std::string> outline{std::to_string(file.Section(".dynamic").size())};
  file.ForEachSymbol([&](const Symbol& each) {
    if (!each.function && !each.exported) return;
    outline.insert(std::string(each.name) + (each.exported ? " exported " : " ") +
                   std::to_string(each.size));
  });
  file.ForEachImport([&](std::string_view name) { outline.emplace(name); });
  return outline;
}

// The product is a list of the flags and then each module, with its size before it.
Outcome Packed(const LtoModules& modules) {
  Outcome outcome;
  Words parts{NulEnded(modules.flags)};
  std::ranges::copy(modules.bitcode, std::back_inserter(parts));
  for (const std::string& part : parts) outcome.product += std::to_string(part.size()) + ' ' + part;
  for (const std::string& line : modules.first.linked) outcome.messages += line + '\n';
  for (const std::string& line : modules.first.reasons) outcome.dependency_list += line + '\n';
  return outcome;
}

std::optional<LtoModules> Unpacked(const Outcome& outcome) {
  Words parts;
  for (std::istringstream text(outcome.product); text.peek() != EOF;) {
    size_t size = 0;
    (text >> size).ignore();
    text.read(parts.emplace_back(size, '\0').data(), static_cast<std::streamsize>(size));
  }
  if (parts.empty()) return std::nullopt;
  const auto lines = [](std::string text) {
    std::ranges::replace(text, '\n', '\0');
    return SplitAtNuls(text);
  };
  const Words flags = SplitAtNuls(parts[0]);
  parts.erase(parts.begin());
  return LtoModules{
      {lines(outcome.messages), lines(outcome.dependency_list)}, std::move(parts), flags};
}

class OwnLink {
 public:
  // `job` is the linker's command for `call`.
  OwnLink(const Invocation& call, const Invocation& job, const ScratchFolder& scratch)
      : call_(call), job_(job), scratch_(scratch), linker_(job, false, scratch / "linked") {}

  // The product is empty if the back ends cannot stand in for the linker.
  Outcome Run() {
    Words options = FirstLink::Options(scratch_ / "");
    std::ranges::copy(kEmbedIr, std::back_inserter(options));
    // By default lld reads /proc/cpuinfo, which is never the same twice.
    Link({"--thinlto-jobs=all"}, options, "own");
    Accesses accesses = linker_.TakeAccesses(scratch_ / "own.rsp");

    LtoModules modules{FirstLink::Read(scratch_ / ""), {}, FlagsLike(job_.command(), call_)};
    Words objects = FirstLink::Modules(scratch_ / "");
    std::erase_if(objects, [](const std::string& object) { return CodeOf(object).empty(); });
    for (const std::string& object : objects) {
      modules.bitcode.emplace_back(AsText(ElfFile(object).Section(".llvmbc")));
    }
    Outcome outcome = IsSame(modules, objects) ? Packed(modules) : Outcome{};
    outcome.accesses = std::move(accesses);
    return outcome;
  }

 private:
  void Link(const Words& before, Words after, const std::string& name) {
    after.insert(after.end(), {"-o", scratch_ / name, "--dependency-file=" + scratch_ / "list"});
    if (call_.PassesToLinker({"-Map", "--Map"})) after.push_back("-Map=" + scratch_ / "map");
    const std::string file = scratch_ / (name + ".rsp");
    WriteFile(file, ResponseFile(before) + ResponseFile(job_.arguments()) + ResponseFile(after));
    linker_.runner().Call({job_.command()[0], "@" + file});
  }

  bool IsSame(const LtoModules& modules, const Words& objects) try {
    Link(objects, modules.first.OptionsFor(objects, call_, scratch_ / ""), "second");
    std::atomic<bool> same = OutlineOf(scratch_ / "own") == OutlineOf(scratch_ / "second");
    InParallel(objects.size(), [&](size_t i) {
      if (!same) return;
      WriteFile(objects[i] + ".bc", modules.bitcode[i]);
      const Invocation compile = BackEndOf(call_.command()[0], modules.flags, objects[i] + ".bc");
      WatchedCompiler(compile, false, objects[i] + ".said").runner().Call(compile.command());
      if (CodeOf(compile.output()) != CodeOf(objects[i])) same = false;
    });
    return same;
  } catch (const CompilerFailed&) {
    return false;
  }

  const Invocation &call_, &job_;
  const ScratchFolder& scratch_;
  WatchedCompiler linker_;
};

}  // namespace

Invocation BackEndOf(const std::string& compiler, const Words& flags, const std::string& file) {
  Invocation call({compiler, "-c", "-o", fs::path(file).replace_extension(".o")});
  call.Add(flags);
  return FromBitcode(call, file);
}

std::optional<LtoModules> OptimiseModules(const Invocation& call, const CacheSettings& settings,
                                          const std::string& lld) try {
  // A script may place code by the names of its files.
  if (!call.writes_file() || call.has_linker_script()) return std::nullopt;
  const ScratchFolder scratch(call.output() + ".optbench");
  const Invocation job(WatchedCompiler(call, false, scratch / "said").Job(call));
  // Another linker has another code generator, though it may agree with clang's by default.
  if (std::error_code missing; !fs::equivalent(job.command()[0], lld, missing)) return std::nullopt;

  const Cache cache = CacheOf(settings);
  const CachedStep step(cache, "bitcode", job, settings.toolchain);
  std::optional<Outcome> outcome = step.Find();
  if (!outcome) step.Keep(outcome.emplace(OwnLink(call, job, scratch).Run()), false);
  return Unpacked(*outcome);
} catch (const NeedsFullCompile&) {
  return std::nullopt;
} catch (const CompilerFailed&) {  // The link itself shows why.
  return std::nullopt;
}

}  // namespace optbench
