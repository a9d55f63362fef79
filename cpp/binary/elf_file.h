#pragma once

#include <gelf.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace optbench {

using Bytes = std::span<const uint8_t>;

struct Symbol {
  std::string_view name;
  uint64_t address;
  uint64_t size;
  size_t section;
  bool function, ifunc;
  bool exported;            // This entry is from the dynamic symbol table.
  std::string_view source;  // The name of a local symbol's source file.
};

struct ElfSection {
  std::string_view name;
  GElf_Shdr header;
  Bytes contents;
  Elf_Scn* handle;
};

// An object, executable or shared library. Whatever it returns lives as long as it does.
class ElfFile {
 public:
  // A file that is missing or not ELF gives an object that is not valid() and has no contents.
  // In an archive, `offset` is that of a member's first byte.
  explicit ElfFile(const std::string& path, uint64_t offset = 0);

  bool valid() const { return header_.e_version != 0; }
  const GElf_Ehdr& header() const { return header_; }
  int machine() const { return header_.e_machine; }
  bool has_interpreter() const;
  uint64_t code_size() const;

  std::vector<GElf_Phdr> Segments() const;
  // By index. The first is always empty.
  const std::vector<ElfSection>& sections() const { return sections_; }
  Bytes Section(std::string_view name) const;
  // The code at a link-time address: less than `size` if its section ends first.
  Bytes Code(uint64_t address, uint64_t size) const;
  // Both symbol tables, defined symbols only.
  void ForEachSymbol(const std::function<void(const Symbol&)>& visit) const;
  // The names that the loader has to look up for it, which it may also define itself.
  void ForEachImport(const std::function<void(std::string_view)>& visit) const;

 private:
  const ElfSection& OfType(uint32_t type) const;

  Fd fd_;
  std::unique_ptr<Elf, int (*)(Elf*)> archive_{nullptr, elf_end}, elf_{nullptr, elf_end};
  GElf_Ehdr header_{};
  std::vector<ElfSection> sections_{ElfSection{}};
};

// Adds a section that is not loaded to an object. Leaves any other file alone.
void AddSection(const std::string& object, std::string_view name, std::string content);

}  // namespace optbench
