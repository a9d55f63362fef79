#include "bindings/bindings.h"
#include "instrument/table_format.h"
#include "process/hook_plan.h"

namespace optbench {
namespace {

struct ModuleFacts {
  bool elf, dynamic, instrumented, loop_hooks, test_hooks;
};

ModuleFacts Inspect(const std::filesystem::path& path) {
  const ElfFile file(path);
  const HookSites sites = FindHookSites(file);
  return {file.valid(), file.has_interpreter(), !file.Section(table::kSection).empty(),
          !sites.loop.empty(), !sites.test.empty()};
}

}  // namespace

void bind_binary(py::module_& module) {
  py::class_<ModuleFacts>(module, "ModuleFacts")
      .def_readonly("elf", &ModuleFacts::elf)
      .def_readonly("dynamic", &ModuleFacts::dynamic)
      .def_readonly("instrumented", &ModuleFacts::instrumented)
      .def_readonly("loop_hooks", &ModuleFacts::loop_hooks)
      .def_readonly("test_hooks", &ModuleFacts::test_hooks);
  module.def("inspect_module", &Inspect);
}

}  // namespace optbench
