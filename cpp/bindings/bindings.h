#pragma once

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <atomic>
#include <memory>
#include <stdexcept>

namespace optbench {

namespace py = pybind11;

void bind_binary(py::module_& module);
void bind_command(py::module_& module);
void bind_harness(py::module_& module);
void bind_pmu(py::module_& module);
void bind_process(py::module_& module);

// Only the main thread sees Ctrl-C. It passes that on to the threads that obey one of these.
struct Stop {
  std::atomic<bool> asked = false;
};
inline thread_local std::shared_ptr<Stop> obeyed;

// Lets Ctrl-C end a wait that runs without the GIL.
inline void ThrowIfInterrupted() {
  if (obeyed && obeyed->asked) throw std::runtime_error("Interrupted.");
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace optbench
