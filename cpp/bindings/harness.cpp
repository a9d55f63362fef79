#include "bindings/bindings.h"
#include "harness/command.h"
#include "harness/google_benchmark.h"
#include "harness/gtest.h"
#include "session/without_times.h"

namespace optbench {
namespace {

using Path = std::filesystem::path;
using Words = std::vector<std::string>;
using Rota = Shared<protocol::Rota>;
using Seat = std::pair<std::shared_ptr<Rota>, int>;

thread_local CalmWatch calm;  // Handed from each rota to the next.
using OnCase = std::function<void()>;

Job NewJob(const Path& guard, const Path& runtime, const Words& emulator,
           const std::string& callgrind, const Words& counters, int heap_padding,
           const std::optional<Seat>& seat, const Words& argv, const Words& environment,
           const Path& directory, const std::array<std::string, 3>& streams,
           std::optional<int> exit_status, bool fixed_addresses, bool count_blocks, bool profile,
           const Words& event_names, const std::vector<Event>& events, const std::vector<int>& cpus,
           const Words& own_paths, double timeout, const std::string& trace, bool is_serial,
           bool braked) {
  return {{guard, argv, environment, directory, fixed_addresses ? guard::kFixedAddresses : 0,
           streams[0], streams[1], streams[2], trace},
          runtime,
          emulator,
          callgrind,
          counters,
          count_blocks,
          profile,
          exit_status,
          event_names,
          events,
          cpus,
          own_paths,
          timeout,
          ThrowIfInterrupted,
          seat ? seat->first : nullptr,
          seat ? seat->second : 0,
          heap_padding,
          is_serial,
          braked};
}

}  // namespace

void bind_harness(py::module_& module) {
  using py::literals::operator""_a;
  py::class_<Rota, std::shared_ptr<Rota>>(module, "Rota")
      .def(py::init([](int seats, bool patient) {
        if (seats > protocol::Rota::kMostSeats) throw Error("Too many variants to interleave.");
        auto rota = std::make_shared<Rota>();
        (*rota)->seats = seats;
        (*rota)->patient = patient;
        (*rota)->calm = calm;
        return rota;
      }))
      .def("leave", [](const Rota& rota, int seat) { rota->MoveTo(seat, protocol::Rota::kGone); })
      .def("close",
           [](const Rota& rota) {
             rota->closed = true;
             calm = rota->calm;
           })
      .def("busy_share", [](const Rota& rota) {
        return rota->rounds ? std::optional(1.0 * rota->busy_rounds / rota->rounds) : std::nullopt;
      });
  py::class_<Job>(module, "Job")
      .def(py::init(&NewJob), "guard"_a, "runtime"_a, "emulator"_a, "callgrind"_a, "counters"_a,
           "heap_padding"_a, "seat"_a, "argv"_a, "environment"_a, "directory"_a, "streams"_a,
           "exit_status"_a, "fixed_addresses"_a, "count_blocks"_a, "profile"_a, "event_names"_a,
           "events"_a, "cpus"_a, "own_paths"_a, "timeout"_a, "trace"_a, "is_serial"_a, "braked"_a);

  py::enum_<Session::Scope>(module, "Scope")
      .value("PROCESS", Session::Scope::kProcess)
      .value("MARKS", Session::Scope::kMarks)
      .value("UNIT_TEST", Session::Scope::kUnitTest);
  module.def("digest_without_times", &DigestWithoutTimes);
  module.def("run_command", [](const Job& job, Session::Scope scope, const std::string& mark,
                               const Path& samples) {
    const py::gil_scoped_release no_gil;
    SampleLog log(samples, [] {});
    if (scope == Session::Scope::kProcess) return RunWholeProcess(job, {}, 0, log);
    RunEntries(job, scope, mark, log);
  });
  py::enum_<Isolation>(module, "Isolation")
      .value("FORK", Isolation::kFork)
      .value("PROCESS", Isolation::kProcess)
      .value("NONE", Isolation::kNone);
  module.def("run_gtest", [](const Job& job, const Words& names, const std::vector<int>& chosen,
                             Isolation isolation, bool has_regions, int threads,
                             const Path& samples, const OnCase& on_case) {
    const py::gil_scoped_release no_gil;
    SampleLog log(samples, on_case);
    return RunGoogleTest(job, {names, chosen, isolation, has_regions, threads}, log);
  });
  using NoGil = py::call_guard<py::gil_scoped_release>;
  py::class_<WaitingBenchmark>(module, "WaitingBenchmark")
      .def(py::init<const Job&, const Words&, const std::vector<int>&>(), NoGil())
      .def_property_readonly("pid", &WaitingBenchmark::pid)
      .def("list",
           [](WaitingBenchmark& waiting, bool in_fork) {
             const auto list = [&] {
               const py::gil_scoped_release no_gil;
               return waiting.List(in_fork);
             };
             return py::bytes(list());
           })
      .def("run", [](WaitingBenchmark& waiting, const Job& job, const Words& names,
                     const std::vector<int>& chosen, int64_t iterations,
                     const std::map<int, int64_t>& case_iterations, bool in_fork,
                     const Path& samples, const OnCase& on_case) {
        const py::gil_scoped_release no_gil;
        SampleLog log(samples, on_case);
        waiting.Run(job, {names, chosen, iterations, case_iterations, {}, 1}, in_fork, log);
      });
  module.def(
      "run_google_benchmark",
      [](const Job& job, const Words& names, const std::vector<int>& chosen, int64_t iterations,
         const std::map<int, int64_t>& case_iterations, const std::map<int, int64_t>& slices,
         int runs, bool watches_loops, const Path& samples, const OnCase& on_case) {
        const py::gil_scoped_release no_gil;
        SampleLog log(samples, on_case);
        RunGoogleBenchmark(
            job, {names, chosen, iterations, case_iterations, slices, runs, watches_loops}, log);
      });
}

}  // namespace optbench
