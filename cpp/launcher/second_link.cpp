#include "launcher/second_link.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "binary/elf_file.h"
#include "binary/table_format.h"
#include "launcher/archive.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

using Inputs = std::map<std::string, std::vector<Member>>;  // By the name that lld has for each.

Inputs BitcodeInputs(const Words& linked) {
  std::set<std::string> files;
  for (const std::string& input : linked) files.insert(FileOfInput(input));
  files.erase("");
  Inputs inputs;
  for (const std::string& file : files) {
    if (HoldsBitcode(file)) inputs[file] = MembersOf(file);
  }
  return inputs;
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
Words KeepExtracted(const Inputs& inputs, const Words& reasons) {
  Words options;
  for (const std::string& line : reasons) {  // Reference, member and symbol.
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

Words FirstLink::Options(const fs::path& folder) {
  return {"--lto-obj-path=" + (folder / "module").string(), "--trace", "--no-demangle",
          "--why-extract=" + (folder / "reasons").string()};
}

FirstLink FirstLink::Read(const fs::path& folder) {
  return {LinesOf(folder / "linked"), LinesOf(folder / "reasons")};
}

Words FirstLink::Modules(const fs::path& folder) {
  const std::string prefix = folder / "module";
  Words files;
  std::string file = prefix;
  for (int task = 1; fs::exists(file); file = prefix + std::to_string(task++)) {
    if (!fs::is_empty(file)) files.push_back(file);
  }
  return files;
}

Words FirstLink::BitcodeFiles() const {
  Words files;
  for (const auto& [file, members] : BitcodeInputs(linked)) files.push_back(fs::absolute(file));
  return files;
}

Words FirstLink::OptionsFor(const Words& objects, const Invocation& call,
                            const fs::path& folder) const {
  const Inputs inputs = BitcodeInputs(linked);
  Words options = WithoutBitcode(inputs, folder);
  std::ranges::copy(KeepExtracted(inputs, reasons), std::back_inserter(options));
  std::ranges::copy(KeepOrder(call, linked, inputs, objects, folder / "order"),
                    std::back_inserter(options));
  return options;
}

bool HoldsBitcode(const std::string& file) {
  return std::ranges::any_of(MembersOf(file), &Member::IsBitcode);
}

Words ToLinker(const Words& options) {
  Words words;
  for (const std::string& option : options) words.insert(words.end(), {"-Xlinker", option});
  return words;
}

}  // namespace optbench
