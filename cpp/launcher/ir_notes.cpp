#include "launcher/ir_notes.h"

#include <algorithm>
#include <iostream>
#include <optional>
#include <set>

#include "base/files.h"
#include "binary/elf_file.h"
#include "binary/table_format.h"
#include "compile_cache/runner.h"
#include "compile_cache/step_cache.h"
#include "launcher/archive.h"
#include "launcher/ir_digest.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

// A section that starts with .optbench would tell two programs of the same code apart.
constexpr std::string_view kNoteSection = ".ir.optbench";
// A note is one of these letters and a digest, and may be followed by NULs.
constexpr char kOfObject = 'O', kOfModule = 'M';
constexpr size_t kNoteSize = 65;

std::string_view TextOf(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Not so after an `ld -r` that went past the launcher, and that may have added anything.
bool IsOneNote(std::string_view notes) {
  return !notes.empty() && notes[0] && notes.find_last_not_of('\0') == kNoteSize - 1;
}

// Adds a digest of what no note stands for. False if it has compiled code of unknown IR.
bool AppendContent(std::string& text, const Member& member, const std::string& build) {
  if (member.IsBitcode()) return true;  // The code that is made of it has notes.
  const ElfFile file(member.file, member.offset);
  if (IsOneNote(TextOf(file.Section(kNoteSection)))) return true;
  if (!file.Section(table::kSection).empty()) return false;
  std::string content = file.valid() ? "" : member.Contents();
  for (const ElfSection& section : file.sections()) {
    const std::string_view name = section.name;
    if (name.find(".debug_") != name.npos || name == ".comment" || name == ".note.gnu.build-id")
      continue;
    content.append(name).append(std::to_string(section.header.sh_size));
    content += TextOf(section.contents);
  }
  text += Digest(WithoutFolder(content, build));
  return true;
}

// Those such as --wrap decide which code a call reaches. What LTO's options do shows in the IR.
std::string LinkerOptions(const Invocation& call) {
  std::string text;
  bool is_value = false;
  for (const Argument& each : call.parsed()) {
    if (each.role != Role::kLinker) continue;
    for (const std::string& word : each.values) {
      const std::string name = word.substr(std::min(word.find_first_not_of('-'), word.size()));
      const auto is = [&](auto... starts) { return (name.starts_with(starts) || ...); };
      const bool is_for_lto = is_value || is("mllvm", "plugin-opt", "lto-", "thinlto-");
      if (!is_for_lto) text += word + '\0';
      is_value = name == "mllvm" || name == "plugin-opt";
    }
  }
  return text;
}

// The files of the project by their content, and those that the compiler adds by their names.
std::optional<std::string> DescribeInputs(const Invocation& call, const Words& traced,
                                          const std::string& build) {
  Words files = call.LinkedFiles();
  std::set<std::string> names;
  for (const std::string& file : traced) {
    if (std::ranges::count(files, file)) continue;
    if (file.starts_with('/') && !file.starts_with(build + "/")) {
      names.insert(fs::path(file).filename());
    } else {
      files.push_back(file);
    }
  }
  std::string text = NulEnded({names.begin(), names.end()});
  for (const std::string& file : files) {
    for (const Member& member : MembersOf(file)) {
      if (!AppendContent(text, member, build)) return std::nullopt;
    }
  }
  return text + WithoutFolder(LinkerOptions(call), build);
}

// Gives the files that the linker has read, and passes on whatever else it prints.
Words TraceLink(const Invocation& call, Words command) {
  const ScratchFolder scratch(call.output() + ".inputs");
  command.emplace_back("-Wl,--trace");
  Runner(false, scratch / "trace").Call(command);
  const bool is_asked_for = call.PassesToLinker({"--trace"});
  Words files;
  for (const std::string& line : LinesOf(scratch / "trace")) {
    constexpr std::string_view kOfMold = "trace: ";
    const std::string file = FileOfInput(line.substr(line.starts_with(kOfMold) * kOfMold.size()));
    if (file.empty() || is_asked_for) std::cout << line << '\n';
    if (!file.empty() && (files.empty() || files.back() != file)) files.push_back(file);
  }
  return files;
}

}  // namespace

void NoteDigest(const std::string& object, const std::string& digest) {
  if (!digest.empty()) AddSection(object, kNoteSection, kOfObject + digest);
}

void LinkWithDigest(const Invocation& call, Words command, const std::string& build) {
  if (!call.writes_file()) return Runner().Call(command);
  const Words traced = TraceLink(call, std::move(command));
  const ElfFile module(call.output());
  const auto section = std::ranges::find(module.sections(), kNoteSection, &ElfSection::name);
  if (section == module.sections().end()) return;
  std::string notes(TextOf(section->contents));
  const std::optional<std::string> inputs = DescribeInputs(call, traced, build);
  std::erase(notes, '\0');
  const char kind = module.header().e_type == ET_REL ? kOfObject : kOfModule;
  std::string note = inputs && !traced.empty() ? kind + Digest(notes + *inputs) : "";
  note.resize(section->contents.size());
  std::fstream file(call.output(), std::ios::in | std::ios::out | std::ios::binary);
  file.seekp(static_cast<std::streamoff>(section->header.sh_offset));
  if (!(file << note << std::flush)) throw Error("cannot write " + call.output());
}

}  // namespace optbench
