#include "bindings/bindings.h"
#include "pmu/events.h"
#include "pmu/sibling.h"

namespace optbench {

void bind_pmu(py::module_& module) {
  py::class_<Event>(module, "Event")
      .def(py::init<>())
      .def_readwrite("type", &Event::type)
      .def_readwrite("config", &Event::config)
      .def_readwrite("config1", &Event::config1)
      .def_readwrite("config2", &Event::config2)
      .def_readwrite("user", &Event::user)
      .def_readwrite("kernel", &Event::kernel)
      .def_readwrite("never_zero", &Event::never_zero);
  module.def("encode_event", &EncodeEvent);
  module.def("event_names", &EventNames);
  module.def("probe_machine", [](const std::vector<int>& cpus) {
    const MachineProbe probe = ProbeMachine(cpus);
    return std::pair(probe.busy_sibling, probe.reference);
  });
  module.def("probe_events", &ProbeEvents);
}

}  // namespace optbench
