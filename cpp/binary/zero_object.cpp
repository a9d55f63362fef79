#include "binary/zero_object.h"

#include <fcntl.h>
#include <libelf.h>

#include <memory>

#include "base/fd.h"
#include "base/system.h"

namespace optbench {

void WriteZeroObject(const std::string& path, int machine,
                     const std::vector<ZeroSection>& sections) {
  const std::string failure = "cannot write " + path;
  const Fd file(
      Checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), failure));
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_WRITE, nullptr),
                                                elf_end);
  Elf64_Ehdr& header = *elf64_newehdr(elf.get());
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_ident[EI_OSABI] = ELFOSABI_GNU;  // Otherwise GNU ld overlooks SHF_GNU_RETAIN.
  header.e_type = ET_REL;
  header.e_machine = machine;

  std::string names(1, '\0');
  const auto add_name = [&](const std::string& name) -> Elf64_Word {
    return names.append(name + '\0').size() - name.size() - 1;
  };
  Elf64_Section count = 0;
  // libelf reads `contents` only at the end.
  const auto add_section = [&](Elf64_Word name, Elf64_Word type, void* contents, size_t size) {
    Elf_Scn* section = elf_newscn(elf.get());
    Elf_Data& data = *elf_newdata(section);
    data.d_buf = contents;
    data.d_size = size;
    data.d_align = type == SHT_SYMTAB ? alignof(Elf64_Sym) : 1;
    Elf64_Shdr* entry = elf64_getshdr(section);
    entry->sh_name = name;
    entry->sh_type = type;
    ++count;
    return entry;
  };

  std::vector<std::vector<char>> zeros;
  std::vector<Elf64_Sym> symbols(1);
  for (const auto& [name, flags, size, symbol] : sections) {
    const Elf64_Word type = name.starts_with(".bss") ? SHT_NOBITS : SHT_PROGBITS;
    add_section(add_name(name), type, zeros.emplace_back(size).data(), size)->sh_flags = flags;
    if (!symbol.empty()) symbols.push_back({add_name(symbol), 0, 0, count, 0, 0});
  }
  Elf64_Shdr* table = add_section(add_name(".symtab"), SHT_SYMTAB, symbols.data(),
                                  symbols.size() * sizeof(Elf64_Sym));
  const Elf64_Word last_name = add_name(".strtab");
  add_section(last_name, SHT_STRTAB, names.data(), names.size());
  table->sh_info = symbols.size();  // All are local.
  table->sh_link = header.e_shstrndx = count;
  if (elf_update(elf.get(), ELF_C_WRITE) < 0) throw Error(failure + ": " + elf_errmsg(-1));
}

}  // namespace optbench
