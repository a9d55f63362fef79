#include "bindings/bindings.h"
#include "command/invocation.h"
#include "command/stages.h"

namespace optbench {
namespace {

// A word need not be UTF-8.
py::list AsBytes(const Words& words) {
  py::list list;
  for (const std::string& word : words) list.append(py::bytes(word));
  return list;
}

}  // namespace

void bind_command(py::module_& module) {
  module.def("parse_arguments", [](const Words& words) {
    std::vector<Argument> arguments;
    ParseArguments(words, arguments);
    py::list list;
    for (const Argument& each : arguments)
      list.append(py::make_tuple(NameOf(each.role), AsBytes(each.words), AsBytes(each.values)));
    return list;
  });
  module.def("without_back_end_options", [](Words words) {
    words.insert(words.begin(), "clang");
    return AsBytes(WithoutBackEndOptions(Invocation(words)).arguments());
  });
  module.def("source_languages", &Languages);
  module.def("jobs_in", &JobsIn);
  module.def("response_file", [](const Words& words) { return py::bytes(ResponseFile(words)); });
}

}  // namespace optbench
