#include "binary/elf_file.h"

#include <fcntl.h>

#include <algorithm>

namespace optbench {
namespace {

GElf_Shdr HeaderOf(Elf_Scn* section) {
  GElf_Shdr header{};
  gelf_getshdr(section, &header);
  return header;
}

Bytes ContentsOf(Elf_Scn* section) {
  const Elf_Data* data = elf_rawdata(section, nullptr);
  if (!data || !data->d_buf) return {};
  return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
}

}  // namespace

ElfFile::ElfFile(const std::string& path) : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
  elf_.reset(elf_begin(fd_.get(), ELF_C_READ_MMAP, nullptr));
  gelf_getehdr(elf_.get(), &header_);
}

std::vector<GElf_Phdr> ElfFile::Segments() const {
  std::vector<GElf_Phdr> segments(header_.e_phnum);
  for (int i = 0; i < header_.e_phnum; ++i) gelf_getphdr(elf_.get(), i, &segments[i]);
  return segments;
}

bool ElfFile::has_interpreter() const {
  return std::ranges::count(Segments(), PT_INTERP, &GElf_Phdr::p_type) > 0;
}

uint64_t ElfFile::code_size() const {
  uint64_t size = 0;
  FindSection([&](const GElf_Shdr& header) {
    if (header.sh_flags & SHF_EXECINSTR) size += header.sh_size;
    return false;
  });
  return size;
}

Elf_Scn* ElfFile::FindSection(const std::function<bool(const GElf_Shdr&)>& matches) const {
  Elf_Scn* section = nullptr;
  while (valid() && (section = elf_nextscn(elf_.get(), section))) {
    if (matches(HeaderOf(section))) break;
  }
  return section;
}

Bytes ElfFile::Section(size_t index) const { return ContentsOf(elf_getscn(elf_.get(), index)); }

std::string_view ElfFile::NameOf(const GElf_Shdr& header) const {
  size_t names = 0;
  elf_getshdrstrndx(elf_.get(), &names);
  const char* name = elf_strptr(elf_.get(), names, header.sh_name);
  return name ? name : "";
}

Bytes ElfFile::Section(std::string_view name) const {
  return ContentsOf(FindSection([&](const GElf_Shdr& header) { return NameOf(header) == name; }));
}

void ElfFile::ForEachSection(
    const std::function<void(std::string_view, const GElf_Shdr&, Bytes)>& visit) const {
  size_t index = 0;
  FindSection([&](const GElf_Shdr& header) {
    visit(NameOf(header), header, Section(++index));
    return false;
  });
}

Bytes ElfFile::Code(uint64_t address, uint64_t size) const {
  Elf_Scn* section = FindSection([&](const GElf_Shdr& header) {
    return (header.sh_flags & SHF_EXECINSTR) && header.sh_addr <= address &&
           address < header.sh_addr + header.sh_size;
  });
  const Bytes contents = ContentsOf(section);
  if (contents.empty()) return contents;
  const Bytes rest = contents.subspan(address - HeaderOf(section).sh_addr);
  return rest.first(std::min<uint64_t>(size, rest.size()));
}

void ElfFile::ForEachSymbol(const std::function<void(const Symbol&)>& visit) const {
  const auto of_type = [&](uint32_t type) {
    return FindSection([&](const GElf_Shdr& header) { return header.sh_type == type; });
  };
  // Holds the section numbers that do not fit in a symbol's 16 bits.
  Elf_Data* large_indices = elf_getdata(of_type(SHT_SYMTAB_SHNDX), nullptr);
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    Elf_Scn* table = of_type(type);
    Elf_Data* data = elf_getdata(table, nullptr);
    const size_t names = HeaderOf(table).sh_link;
    GElf_Sym symbol{};
    Elf32_Word large_index = 0;
    std::string_view source;
    for (int i = 0; gelf_getsymshndx(data, type == SHT_SYMTAB ? large_indices : nullptr, i, &symbol,
                                     &large_index);
         ++i) {
      const char* name = elf_strptr(elf_.get(), names, symbol.st_name);
      if (!name || symbol.st_shndx == SHN_UNDEF) continue;
      if (GELF_ST_TYPE(symbol.st_info) == STT_FILE) source = name;
      visit({name, symbol.st_value, symbol.st_size,
             symbol.st_shndx == SHN_XINDEX ? large_index : symbol.st_shndx,
             GELF_ST_TYPE(symbol.st_info) == STT_FUNC,
             GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC, type == SHT_DYNSYM,
             GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? source : ""});
    }
  }
}

void ElfFile::ForEachImport(const std::function<void(std::string_view)>& visit) const {
  FindSection([&](const GElf_Shdr& header) {
    if (header.sh_type != SHT_RELA || !(header.sh_flags & SHF_ALLOC)) return false;
    Elf_Scn* table = elf_getscn(elf_.get(), header.sh_link);
    Elf_Data* symbols = elf_getdata(table, nullptr);
    Elf_Data* relocations = elf_getdata(gelf_offscn(elf_.get(), header.sh_offset), nullptr);
    GElf_Rela relocation{};
    GElf_Sym symbol{};
    for (int i = 0; gelf_getrela(relocations, i, &relocation); ++i) {
      const auto index = static_cast<int>(GELF_R_SYM(relocation.r_info));
      if (index == 0 || !gelf_getsym(symbols, index, &symbol)) continue;
      if (const char* name = elf_strptr(elf_.get(), HeaderOf(table).sh_link, symbol.st_name)) {
        visit(name);
      }
    }
    return false;
  });
}

}  // namespace optbench
