#pragma once

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

namespace optbench {

namespace py = pybind11;

void bind_binary(py::module_& module);
void bind_harness(py::module_& module);
void bind_pmu(py::module_& module);
void bind_process(py::module_& module);

// Lets Ctrl-C end a wait that runs without the GIL.
inline void ThrowIfInterrupted() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace optbench
