#include "base/process.h"

#include "bindings/bindings.h"

namespace optbench {
namespace {

// Returns how the tool failed, or nothing. `notes` is a folder for base/step_notes.h, or empty.
std::string RunTool(const std::filesystem::path& guard, const std::vector<std::string>& argv,
                    const std::filesystem::path& directory,
                    const std::vector<std::string>& environment, const py::function& on_line,
                    double timeout, bool drop_stderr, const std::string& notes, bool has_steps) {
  const py::gil_scoped_release no_gil;
  std::string pending;
  const auto emit = [&] {
    const py::gil_scoped_acquire gil;
    on_line(py::bytes(pending));
    pending.clear();
  };
  Process process(
      {.guard = guard,
       .argv = argv,
       .environment = environment,
       .directory = directory,
       .options = notes.empty() ? 0 : guard::kBuilds | (has_steps ? guard::kHasSteps : 0),
       .stderr_path = drop_stderr ? "/dev/null" : "",
       .trace = notes},
      [&](std::string_view text) {
        for (const char byte : text) {
          pending += byte;
          if (byte == '\n') emit();
        }
      });
  process.Start();
  const auto start = std::chrono::steady_clock::now();
  while (!process.ended()) {
    if (std::chrono::steady_clock::now() - start > std::chrono::duration<double>(timeout))
      return "timeout";
    process.Poll(std::chrono::milliseconds(100));
    ThrowIfInterrupted();
  }
  if (!pending.empty()) emit();
  return process.status() == 0 ? "" : DescribeStatus(process.status());
}

// Whether a command gets fixed addresses here, and whether its tasks can be watched.
std::pair<bool, bool> ProbeSandbox(const std::filesystem::path& guard) {
  const Process never_started({.guard = guard,
                               .argv = {"true"},
                               .environment = {},
                               .directory = "/",
                               .options = guard::kFixedAddresses | guard::kWatchTasks},
                              [](std::string_view) {});
  return {never_started.has_fixed_addresses(), never_started.watches_tasks()};
}

}  // namespace

void bind_process(py::module_& module) {
  module.def("run_tool", &RunTool);
  module.def("probe_sandbox", &ProbeSandbox);
  py::class_<Stop, std::shared_ptr<Stop>>(module, "Stop")
      .def(py::init())
      .def("obey", [](std::shared_ptr<Stop> stop) { obeyed = std::move(stop); })
      .def("ask", [](Stop& stop) { stop.asked = true; });
}

}  // namespace optbench
