#include "base/system.h"
#include "bindings/bindings.h"

PYBIND11_MODULE(_core, module) {
  namespace py = pybind11;
  py::register_exception<optbench::Error>(
      module, "Error", py::module_::import("compiler_opt.errors").attr("OptbenchError"));
  optbench::bind_binary(module);
  optbench::bind_command(module);
  optbench::bind_pmu(module);
  optbench::bind_process(module);
  optbench::bind_harness(module);
}
