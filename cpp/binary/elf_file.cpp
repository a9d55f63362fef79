#include "binary/elf_file.h"

#include <ar.h>
#include <fcntl.h>

#include <algorithm>

#include "base/system.h"

namespace optbench {

ElfFile::ElfFile(const std::string& path, uint64_t offset)
    : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
  elf_.reset(elf_begin(fd_.get(), ELF_C_READ_MMAP, nullptr));
  if (offset) {
    archive_.swap(elf_);
    if (!elf_rand(archive_.get(), offset - sizeof(ar_hdr))) return;
    elf_.reset(elf_begin(fd_.get(), ELF_C_READ_MMAP, archive_.get()));
  }
  size_t names = 0;
  if (!gelf_getehdr(elf_.get(), &header_) || elf_getshdrstrndx(elf_.get(), &names) != 0) return;
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf_.get(), handle));) {
    ElfSection& section = sections_.emplace_back(ElfSection{{}, {}, {}, handle});
    gelf_getshdr(handle, &section.header);
    if (const char* name = elf_strptr(elf_.get(), names, section.header.sh_name))
      section.name = name;
    const Elf_Data* data = elf_rawdata(handle, nullptr);
    if (data && data->d_buf) section.contents = {static_cast<uint8_t*>(data->d_buf), data->d_size};
  }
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
  for (const ElfSection& section : sections_) {
    if (section.header.sh_flags & SHF_EXECINSTR) size += section.header.sh_size;
  }
  return size;
}

const ElfSection& ElfFile::OfType(uint32_t type) const {
  const auto has_type = [&](const ElfSection& each) { return each.header.sh_type == type; };
  const auto found = std::ranges::find_if(sections_, has_type);
  return found == sections_.end() ? sections_[0] : *found;
}

Bytes ElfFile::Section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &ElfSection::name);
  return found == sections_.end() ? Bytes() : found->contents;
}

Bytes ElfFile::Code(uint64_t address, uint64_t size) const {
  for (const auto& [name, header, contents, handle] : sections_) {
    const uint64_t offset = address - header.sh_addr;
    if ((header.sh_flags & SHF_EXECINSTR) && offset < contents.size()) {
      return contents.subspan(offset, std::min<uint64_t>(size, contents.size() - offset));
    }
  }
  return {};
}

void ElfFile::ForEachSymbol(const std::function<void(const Symbol&)>& visit) const {
  // Holds the section numbers that do not fit in a symbol's 16 bits.
  Elf_Data* large_indices = elf_getdata(OfType(SHT_SYMTAB_SHNDX).handle, nullptr);
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    Elf_Data* data = elf_getdata(OfType(type).handle, nullptr);
    const size_t names = OfType(type).header.sh_link;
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
  const ElfSection& table = OfType(SHT_DYNSYM);
  Elf_Data* symbols = elf_getdata(table.handle, nullptr);
  for (const ElfSection& section : sections_) {
    if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC)) continue;
    Elf_Data* relocations = elf_getdata(section.handle, nullptr);
    GElf_Rela relocation{};
    GElf_Sym symbol{};
    for (int i = 0; gelf_getrela(relocations, i, &relocation); ++i) {
      const auto index = static_cast<int>(GELF_R_SYM(relocation.r_info));
      if (index == 0 || !gelf_getsym(symbols, index, &symbol)) continue;
      if (const char* name = elf_strptr(elf_.get(), table.header.sh_link, symbol.st_name)) {
        visit(name);
      }
    }
  }
}

void AddSection(const std::string& object, std::string_view name, std::string content) {
  elf_version(EV_CURRENT);
  const Fd file(open(object.c_str(), O_RDWR | O_CLOEXEC));
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_RDWR, nullptr),
                                                elf_end);
  size_t names = 0;
  if (elf_getshdrstrndx(elf.get(), &names) != 0) return;
  const auto append = [](Elf_Scn* section, std::string& bytes) {
    Elf_Data* data = elf_newdata(section);
    if (data) *data = {bytes.data(), ELF_T_BYTE, EV_CURRENT, bytes.size(), 0, 1};
    return data != nullptr;
  };
  Elf_Scn* strings = elf_getscn(elf.get(), names);
  const Elf_Data* old_names = elf_getdata(strings, nullptr);
  Elf_Scn* added = elf_newscn(elf.get());
  GElf_Shdr header{};
  header.sh_name = old_names ? old_names->d_size : 0;
  header.sh_type = SHT_PROGBITS;
  std::string ended = std::string(name) + '\0';
  if (!append(strings, ended) || !append(added, content) || !gelf_update_shdr(added, &header) ||
      elf_update(elf.get(), ELF_C_WRITE) < 0) {
    throw Error("cannot write " + object + ": " + elf_errmsg(-1));
  }
}

}  // namespace optbench
