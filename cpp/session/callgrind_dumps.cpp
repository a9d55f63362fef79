#include "session/callgrind_dumps.h"

#include <fstream>
#include <sstream>

#include "base/system.h"
#include "session/call_graph.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

// Each of our counters is a sum of Callgrind's events.
const std::map<std::string, std::vector<std::string>> kEventsOf = {
    {"instructions", {"Ir"}}, {"total_instructions", {"Ir"}}, {"loads", {"Dr"}},
    {"stores", {"Dw"}},       {"branches", {"Bc", "Bi"}},
};

// The counts of a dump by Callgrind's event names, or nothing while it is still being written.
std::map<std::string, uint64_t> TotalsOf(const fs::path& dump) {
  std::ifstream file(dump);
  std::string events;
  std::map<std::string, uint64_t> totals;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("events:")) events = line.substr(7);
    if (!line.starts_with("totals:") || file.eof()) continue;
    std::istringstream names(events), values(line.substr(7));
    for (std::string name; names >> name;) values >> totals[name];  // Final zeros are left out.
  }
  return totals;
}

}  // namespace

CallgrindDumps::CallgrindDumps() {
  std::string folder = fs::temp_directory_path() / "optbench-callgrind-XXXXXX";
  if (!mkdtemp(folder.data())) throw Error("Cannot make " + folder + ": " + Reason(errno));
  folder_ = folder;
}

CallgrindDumps::~CallgrindDumps() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::vector<std::string> CallgrindDumps::Options(bool from_start) const {
  return {"--tool=callgrind", "--quiet",
          "--command-line-only=yes",  // Whatever VALGRIND_OPTS and .valgrindrc say.
          "--vgdb=no", "--trace-children=yes",
          "--fair-sched=yes",     // Or a thread that spins can starve the one that it waits for.
          "--cache-sim=yes",      // It counts loads and stores only then.
          "--vex-iropt-level=0",  // Or it drops the loads whose value is never used.
          "--branch-sim=yes",
          "--LL=8388608,16,64",  // It warns about, or refuses, the caches of some CPUs.
          // CallGraph reads dumps of this shape.
          "--dump-instr=yes", "--dump-line=no", "--compress-pos=no", "--demangle=no",
          "--show-below-main=yes", from_start ? "--instr-atstart=yes" : "--instr-atstart=no",
          "--callgrind-out-file=" + (folder_ / "%p").string()};
}

CallgrindDumps::Totals CallgrindDumps::Take(bool with_graph) {
  Totals sum;
  CallGraph graph;
  for (const fs::directory_entry& dump : fs::directory_iterator(folder_)) {
    std::map<std::string, uint64_t> totals = TotalsOf(dump);
    if (totals.empty()) continue;
    ++sum.dumps;
    for (const auto& [counter, events] : kEventsOf) {
      for (const std::string& event : events) sum.counts[counter] += totals[event];
    }
    if (with_graph) graph.Add(dump);
    fs::remove(dump);
  }
  if (with_graph) (sum.graph = graph.Json())["counters"] = kEventsOf;
  return sum;
}

}  // namespace optbench
