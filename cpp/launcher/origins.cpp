#include "launcher/origins.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "binary/elf_file.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

// By the time stamp that own_build/tree.py gives such a file.
bool IsReadyMade(const fs::path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 && status.st_mtime == 1;
}

// The name of the record which says that the launcher has compiled this source to assembly.
fs::path AsAssembly(const fs::path& source) { return source.filename().replace_extension(".s"); }

// Where compilers leave their names.
std::string CommentOf(const ElfFile& object) {
  const Bytes comment = object.Section(".comment");
  return {comment.begin(), comment.end()};
}

// The C and C++ files that it says it was made from.
Words SourcesOf(const ElfFile& object) {
  Words sources;
  object.ForEachSymbol([&](const Symbol& symbol) {
    const std::string name = fs::path(symbol.name).filename();
    if (symbol.name == symbol.source && IsSourceName(name)) sources.push_back(name);
  });
  return sources;
}

}  // namespace

std::string ContentName(const std::string& path) {
  const std::hash<std::string_view> hash;
  const ElfFile file(path);
  if (!file.valid()) return std::to_string(hash(ReadFile(path)));
  size_t sum = file.header().e_type;  // Tools put the sections in an order of their own.
  for (const auto& [name, header, contents, handle] : file.sections()) {
    if (header.sh_type == SHT_PROGBITS && (header.sh_flags & SHF_ALLOC))
      sum += hash({reinterpret_cast<const char*>(contents.data()), contents.size()});
  }
  return std::to_string(sum);
}

bool IsCompilersWork(const std::string& object) {
  const ElfFile file(object);
  return !SourcesOf(file).empty() || !CommentOf(file).empty();
}

bool Origins::IsInBuild(const fs::path& real) const {
  return real.string().starts_with((build_ / "").string());
}

Notes Origins::OfInputs(const Invocation& step) const {
  Notes notes;
  if (!step.links()) return notes;
  for (const std::string& file : step.LinkedFiles()) {
    const fs::path real = fs::canonical(file);
    if (!IsInBuild(real)) continue;
    const std::string name = fs::path(file).filename();
    if (ElfFile(real).header().e_type == ET_DYN) {
      // The loader looks for another of its names, which may be beside either.
      notes.insert("library " + real.parent_path().string());
      notes.insert("library " + fs::canonical(fs::absolute(file).parent_path()).string());
    }
    if (IsReadyMade(real)) {
      notes.insert("ready " + name);
      continue;
    }
    for (const Member& member : MembersOf(real)) {
      AddMember(member, member.name == real ? name : name + "(" + member.name + ")", notes);
    }
  }
  return notes;
}

void Origins::AddMember(const Member& member, const std::string& name, Notes& notes) const {
  const Fd memory(Checked(memfd_create("member", MFD_CLOEXEC), "memfd_create"));
  const std::string path = member.offset ? PathOf(memory) : member.file;
  if (member.offset) WriteFile(path, member.Contents());
  if (std::ifstream record(records_ / ContentName(path)); record) {
    for (std::string note; std::getline(record, note, '\0');) notes.insert(note);
    return;
  }
  // Assemblers and other languages' compilers have no need of the launcher, and `ld -r` may join
  // objects that it made.
  const ElfFile file(path);
  const Words sources = SourcesOf(file);
  const bool joined = sources.size() > 1 && std::ranges::all_of(sources, [&](const auto& source) {
                        return fs::exists(records_ / source);
                      });
  if (CommentOf(file).find("rustc") != std::string::npos) {
    notes.insert("rust " + name);
  } else if (member.IsBitcode() || file.header().e_type == ET_DYN ||
             (!sources.empty() && !joined)) {
    notes.insert("past " + name);
  }
}

void Origins::AddAssembly(const Invocation& step, const std::string& assembly, Notes& notes) const {
  const ElfFile object(step.output());
  if (CommentOf(object).empty()) return;
  for (const std::string& source : SourcesOf(object)) {
    if (fs::exists(records_ / AsAssembly(source))) continue;
    const bool ready =
        IsReadyMade(assembly) || !IsInBuild(fs::weakly_canonical(fs::absolute(assembly)));
    notes.insert(ready ? "ready " + fs::path(assembly).filename().string() : "past " + source);
  }
}

void Origins::Record(const Invocation& step, Notes notes) const {
  const Words sources = step.sources();
  if (step.Has("-S") && !step.Has("-emit-llvm") && notes.empty()) {
    for (const std::string& source : sources) WriteFile(records_ / AsAssembly(source), "");
  }
  if (!fs::is_regular_file(step.output())) return;
  if (step.assembles() && !sources.empty()) AddAssembly(step, sources[0], notes);
  const fs::path record = records_ / ContentName(step.output());
  if (!notes.empty() && fs::exists(record)) return;  // The very same code has been made before.
  const std::string partial = record.string() + "." + std::to_string(getpid());
  WriteFile(partial, NulEnded({notes.begin(), notes.end()}));
  fs::rename(partial, record);
  if (notes.empty() && !step.source().empty())
    WriteFile(records_ / fs::path(step.source()).filename(), "");
}

}  // namespace optbench
