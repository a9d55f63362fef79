#include <cxxabi.h>

#include <nlohmann/json.hpp>

#include "binary/block_table.h"
#include "binary/zero_object.h"
#include "bindings/bindings.h"
#include "session/hook_plan.h"

namespace optbench {
namespace {

using Path = std::filesystem::path;

struct ModuleFacts {
  bool elf;
  std::string machine;
  bool dynamic, instrumented, loop_hooks, test_hooks, unit_test_hooks;
  uint64_t code_size;
  int block_table;  // Its version, which is a record's first byte.
};

ModuleFacts Inspect(const Path& path) {
  const ElfFile file(path);
  const HookSites sites = FindHookSites(file);
  const Architecture* architecture = ArchitectureOf(file);
  return {file.valid(),
          architecture == &kX86 ? "x86_64"
          : architecture        ? "aarch64"
                                : "",
          file.has_interpreter(),
          !file.Section(table::kSection).empty(),
          !sites.loop.empty(),
          !sites.test.empty(),
          !sites.unit_test.empty(),
          file.code_size(),
          file.Section(table::kSection).empty() ? 0 : file.Section(table::kSection)[0]};
}

py::str Text(std::string_view name) { return py::bytes(name).attr("decode")("utf-8", "replace"); }

std::string JsonList(std::span<const uint64_t> numbers) {
  std::string text;
  for (const uint64_t number : numbers) text += (text.empty() ? "" : ",") + std::to_string(number);
  return "[" + text + "]";
}

// As text, because Python's objects would double the time that storing a profile takes.
py::list DescribeBlocks(BlockTable& table, const std::vector<uint64_t>& ids,
                        const std::vector<std::string>& unknown,
                        const std::vector<py::set>& exports) {
  py::list blocks;
  std::string_view function;
  py::str name;
  for (const uint64_t id : ids) {
    const LinkedBlock& block = table.BlockOf(id);
    if (block.function != function) name = Text(function = block.function);
    std::string text = "{\"start\":" + std::to_string(block.start) +
                       ",\"end\":" + std::to_string(block.end) + ",\"weights\":{";
    for (size_t i = 0; i < kExactCounters.size(); ++i) {
      if (std::ranges::count(unknown, kExactCounters[i])) continue;
      text.append("\"")
          .append(kExactCounters[i])
          .append("\":")
          .append(std::to_string(block.weights[i])) += ',';
    }
    const auto has_it = [&](const py::set& each) { return each.contains(block.callee); };
    if (block.callee && std::ranges::none_of(exports, has_it)) {
      const nlohmann::json callee = table.NameOf(block.callee);
      text += R"("external_calls":1},"callee":)" +
              callee.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    } else {
      text.back() = '}';
    }
    text += ",\"spills\":" + JsonList(block.spills) + ",\"reloads\":" + JsonList(block.reloads) +
            ",\"probe\":" + JsonList(std::array{block.probe_start, block.probe_end}) + "}";
    blocks.append(py::make_tuple(name, block.function_address, text));
  }
  return blocks;
}

py::list Functions(const ElfFile& file) {
  py::list functions;
  file.ForEachSymbol([&](const Symbol& symbol) {
    if (symbol.function && !symbol.exported)
      functions.append(py::make_tuple(Text(symbol.name), symbol.address, Text(symbol.source)));
  });
  return functions;
}

// The most that each of the functions which it takes from libraries may leave to chance.
std::map<std::string, int> ImportsByChance(const ElfFile& file) {
  std::map<std::string, int> found;
  file.ForEachImport([&](std::string_view name) {
    const Chance chance = ChanceOfCalling(table::NameHash(name));
    if (chance != Chance::kNone) found.emplace(name, static_cast<int>(chance));
  });
  return found;
}

// Of each: its address, and how many loads, stores and branches it is.
std::vector<std::array<uint64_t, 4>> Instructions(const ElfFile& file, uint64_t start,
                                                  uint64_t end) {
  std::vector<std::array<uint64_t, 4>> found;
  const Architecture* architecture = ArchitectureOf(file);
  while (architecture && start < end) {
    const std::optional<Instruction> one = architecture->decode(file.Code(start, end - start));
    if (!one) break;
    const bool branches =
        one->flow != Flow::kNext && one->flow != Flow::kSystemCall && one->flow != Flow::kTrap;
    found.push_back({start, one->loads, one->stores, branches});
    start += one->length;
  }
  return found;
}

py::list Segments(const ElfFile& file) {
  py::list segments;
  for (const GElf_Phdr& s : file.Segments())
    segments.append(py::make_tuple(s.p_type, s.p_flags, s.p_vaddr, s.p_memsz, s.p_align));
  return segments;
}

py::list Sections(const ElfFile& file) {
  py::list sections;
  for (const auto& [name, header, bytes, handle] : std::span(file.sections()).subspan(1)) {
    const py::object contents = bytes.empty()
                                    ? py::object(py::bytes())
                                    : py::memoryview::from_memory(bytes.data(), std::ssize(bytes));
    sections.append(
        py::make_tuple(py::bytes(name), header.sh_flags, header.sh_addr, header.sh_size, contents));
  }
  return sections;
}

py::str Demangle(const std::string& name) {
  // Without the prefix, a C function named `f` would read as the type float.
  const std::unique_ptr<char, void (*)(void*)> readable(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                             : nullptr,
      std::free);
  return Text(readable ? readable.get() : name.c_str());
}

}  // namespace

void bind_binary(py::module_& module) {
  py::class_<ModuleFacts>(module, "ModuleFacts")
      .def_readonly("elf", &ModuleFacts::elf)
      .def_readonly("code_size", &ModuleFacts::code_size)
      .def_readonly("block_table", &ModuleFacts::block_table)
      .def_readonly("machine", &ModuleFacts::machine)
      .def_readonly("dynamic", &ModuleFacts::dynamic)
      .def_readonly("instrumented", &ModuleFacts::instrumented)
      .def_readonly("loop_hooks", &ModuleFacts::loop_hooks)
      .def_readonly("test_hooks", &ModuleFacts::test_hooks)
      .def_readonly("unit_test_hooks", &ModuleFacts::unit_test_hooks);
  module.def("inspect_module", &Inspect);
  py::class_<ElfFile>(module, "ElfFile")
      .def(py::init([](const Path& path) { return std::make_unique<ElfFile>(path); }))
      .def("header",
           [](const ElfFile& file) {
             return std::tuple(file.header().e_type, file.machine(), file.header().e_entry);
           })
      .def("imports_by_chance", &ImportsByChance)
      .def("instructions", &Instructions)
      .def("segments", &Segments)
      .def("sections", &Sections)
      .def("functions", &Functions);
  py::class_<BlockTable>(module, "BlockTable")
      .def(py::init([](const Path& path) { return std::make_unique<BlockTable>(path); }))
      .def("describe", &DescribeBlocks)
      .def("exports", &BlockTable::exports)
      .def("calls", &BlockTable::Calls);
  py::class_<ZeroSection>(module, "ZeroSection")
      .def(py::init<std::string, uint64_t, uint64_t, std::string>());
  module.def("write_zero_object",
             [](const Path& path, int machine, const std::vector<ZeroSection>& sections) {
               WriteZeroObject(path, machine, sections);
             });
  module.def("demangle", &Demangle);
  module.def("dropped_functions", [](const std::vector<Path>& modules) {
    return DroppedFunctions({modules.begin(), modules.end()});
  });
}

}  // namespace optbench
