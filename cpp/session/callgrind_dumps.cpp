#include "session/callgrind_dumps.h"

#include <algorithm>
#include <climits>
#include <fstream>
#include <sstream>

#include "base/system.h"
#include "runtime/callgrind_request.h"
#include "session/call_graph.h"
#include "session/callgrind_command.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

// Each of our counters is a sum of Callgrind's events.
const std::map<std::string, std::vector<std::string>> kEventsOf = {
    {"instructions", {"Ir"}},
    {"total_instructions", {"Ir"}},
    {"loads", {"Dr"}},
    {"stores", {"Dw"}},
    {"branches", {"Bc", "Bi"}},
    {"cache_misses", {"ILmr", "DLmr", "DLmw"}},
    {"data_cache_misses", {"D1mr", "D1mw"}},
    {"instruction_cache_misses", {"I1mr"}},
    {"branch_misses", {"Bcm", "Bim"}},
};

constexpr int kFinal = INT_MAX;  // The part that a process writes when it ends.

struct Dump {
  fs::path path;
  std::string trigger;
  std::map<std::string, uint64_t> totals;  // By event. Empty while it is still being written.
};

Dump ReadDump(const fs::path& path) {
  constexpr std::string_view kTrigger = "desc: Trigger: ";
  Dump dump{path, {}, {}};
  std::ifstream file(path);
  std::string events;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(kTrigger)) dump.trigger = line.substr(kTrigger.size());
    if (line.starts_with("events:")) events = line.substr(7);
    if (!line.starts_with("totals:") || file.eof()) continue;
    std::istringstream names(events), values(line.substr(7));
    // Final zeros are left out.
    for (std::string name; names >> name;) values >> dump.totals[name];
  }
  return dump;
}

using Parts = std::map<int, Dump>;
using Programs = std::map<int64_t, Parts>;  // Those that one process has executed, in order.

// A dump's name is PROCESS-PROGRAM.PART, or without a part for the final one.
std::map<pid_t, Programs> ReadDumps(const fs::path& folder) {
  std::map<pid_t, Programs> processes;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::istringstream name(entry.path().filename());
    pid_t process = 0;
    int64_t program = 0;
    int part = kFinal;
    if (!(name >> process) || name.get() != '-' || !(name >> program)) continue;
    if (name.get() == '.') name >> part;
    Parts& parts = processes[process][program];
    if (Dump dump = ReadDump(entry); !dump.totals.empty()) parts.emplace(part, std::move(dump));
  }
  return processes;
}

// Leaves out the dumps of what helpers did during a pause.
std::vector<const Dump*> InRegion(const Parts& parts) {
  std::vector<const Dump*> kept;
  bool paused = false;
  for (const auto& [part, dump] : parts) {
    if (!paused) kept.push_back(&dump);
    if (dump.trigger.ends_with(runtime::callgrind::kLastInside)) paused = true;
    if (dump.trigger.ends_with(runtime::callgrind::kOutside)) paused = false;
  }
  return kept;
}

bool HasCounts(const Parts& parts) {
  return std::ranges::any_of(parts, [](const auto& part) { return part.second.totals.at("Ir"); });
}

// Checks that every process which started has been seen to its end, and counted once.
std::string FlawOf(const std::map<pid_t, Programs>& processes, pid_t primary, bool whole_process) {
  constexpr char kUnseen[] =
      "it starts a child or another program without libc, or is linked with -static and stripped, "
      "so Callgrind cannot follow it";
  int started = 0, ended = 0;
  for (const auto& [process, programs] : processes) {
    const Parts* earlier = nullptr;
    for (const auto& [program, parts] : programs) {
      for (const Dump* dump : InRegion(parts)) started += PrecedesChild(dump->trigger);
      ended += process != primary && parts.contains(kFinal);
      if (earlier && whole_process &&
          (earlier->empty() || !PrecedesExec(earlier->rbegin()->second.trigger))) {
        return kUnseen;
      }
      if (earlier && process != primary && HasCounts(*earlier) && !parts.empty() &&
          !HasCounts(parts)) {
        return "a child is not counted: it started without optbench's runtime, as after a change "
               "of environment or with -static, or only after the region had stopped";
      }
      earlier = &parts;
    }
  }
  if (started > ended) {
    return "a child was killed or outlived the region, so Callgrind has no count of its work. Have "
           "the program wait for it";
  }
  return whole_process && ended > started ? kUnseen : "";
}

std::string ComplaintIn(const fs::path& file) {
  std::ifstream log(file.extension() == ".log" ? file : "");
  bool is_unknown = false;
  for (std::string line; std::getline(log, line);) {
    is_unknown |= line.find("unhandled instruction") != std::string::npos;
    if (is_unknown && line.find("default action of signal 4") != std::string::npos) {
      return "it has an instruction that Valgrind cannot simulate, such as those of AVX-512 or "
             "SVE. "
             "Build it without them, as with -mno-avx512f or -march=x86-64-v3 in place of "
             "-march=native, or measure time";
    }
    for (const std::string_view start : {"valgrind: ", "Valgrind: ", "Callgrind: "}) {
      const size_t at = line.find(start);
      if (at != std::string::npos && line.find("Unrecognised instruction") == std::string::npos) {
        return "Valgrind gave up: " + line.substr(at + start.size(), 200);
      }
    }
  }
  return "";
}

}  // namespace

CallgrindDumps::CallgrindDumps(const std::vector<std::string>& counters, bool whole_process)
    : whole_process_(whole_process) {
  for (const auto& [counter, events] : kEventsOf) {
    if (events[0] == "Ir" || std::ranges::count(counters, counter)) events_[counter] = events;
  }
  std::string folder = fs::temp_directory_path() / "optbench-callgrind-XXXXXX";
  if (!mkdtemp(folder.data())) throw Error("Cannot make " + folder + ": " + Reason(errno));
  folder_ = folder;
  open_folder_ = Fd(Checked(open(folder.c_str(), O_PATH | O_CLOEXEC), folder));
}

CallgrindDumps::~CallgrindDumps() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void CallgrindDumps::Wrap(Command& command, const std::string& tool) const {
  std::vector<std::string> all;
  for (const auto& [counter, events] : events_) all.insert(all.end(), events.begin(), events.end());
  RunUnderCallgrind(command, tool, PathOf(open_folder_), all, whole_process_);
}

CallgrindDumps::Totals CallgrindDumps::Take(pid_t primary, bool with_graph) {
  const std::map<pid_t, Programs> processes = ReadDumps(folder_);
  Totals sum{{}, {}, {}, Complaint()};
  CallGraph graph;
  for (const auto& [process, programs] : processes) {
    for (const auto& [program, parts] : programs) {
      for (const Dump* dump : InRegion(parts)) {
        for (const auto& [counter, events] : events_) {
          for (const std::string& event : events) sum.counts[counter] += dump->totals.at(event);
        }
        graph.Add(dump->path);
      }
      for (const auto& [part, dump] : parts) fs::remove(dump.path);
    }
  }
  for (const auto& [counter, events] : events_) {
    // A miss is one, whatever instruction has it.
    const uint64_t rounds = counter.ends_with("_misses") ? 0 : graph.InReps(events[0]);
    if (rounds) sum.in_reps[counter] = rounds;
  }
  sum.counts["own_instructions"] = graph.InstructionsOutsideLibraries();
  if (with_graph) (sum.graph = graph.Json())["counters"] = events_;
  if (sum.flaw.empty()) sum.flaw = FlawOf(processes, primary, whole_process_);
  if (sum.flaw.empty() && sum.counts["instructions"] == 0) sum.flaw = "Callgrind wrote no counts";
  return sum;
}

void CallgrindDumps::Drop() {
  Take(0, false);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (!ComplaintIn(entry).empty()) fs::remove(entry);
  }
}

std::string CallgrindDumps::Complaint() const {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (std::string complaint = ComplaintIn(entry); !complaint.empty()) return complaint;
  }
  return "";
}

}  // namespace optbench
