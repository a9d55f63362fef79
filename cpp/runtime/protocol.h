// What optbench (the host) and the runtime inside a measured program share.
//
// The host owns a sparse memory file: a Control, then the block counters of every thread. The
// runtime sends Messages down a pipe, and for some of them waits for a byte on a second pipe.
#pragma once

#include <atomic>
#include <cstdint>

#include "binary/table_format.h"
#include "pmu/counter_group.h"

namespace optbench::protocol {

constexpr char kMemoryVariable[] = "OPTBENCH_MEMORY";
constexpr uint64_t kMemorySize = 1ULL << 42;
constexpr uint64_t kControlSize = 1 << 18;

// The harness functions that the runtime stands in front of.
enum Hook : uint32_t {
  kNewState,
  kNewNamedState,  // Google Benchmark 1.8 added a first parameter.
  kStartLoop,
  kFinishLoop,
  kPauseLoop,
  kResumeLoop,
  kRunBenchmarks,
  kRunTest,
  kTestStart,
  kTestPart,
  kTestEnd,
  kCatchTest,
  kCatchChoice,  // Only in Catch2 2.
  kDoctestStart,
  kDoctestEnd,
  kHookCount
};

// Of std::string: libstdc++, libc++, and libc++'s second ABI, which Chromium uses.
enum class StringLayout : uint32_t { kGnu, kLlvm, kLlvmAlternate };

enum class TestAction : int64_t { kLeaveOut, kRunInPlace, kFork };

enum class BenchmarkAction : int64_t { kRunInPlace, kRunInFork, kListInPlace, kListInFork };

struct Patch {
  uint64_t address;
  uint32_t size;
  uint8_t bytes[64];
};

// Regions that add up over their entries (see marks.cpp).
struct Marks {
  static constexpr int kMostNames = 1000;

  struct Sums {
    std::atomic<uint64_t> key;
    std::atomic<int64_t> entries, open, real_time, cpu_time, waited;
    std::atomic<bool> seen;
    std::atomic<bool> nested;  // Then `times_all` has missed some of its entries.
  };

  Sums& Of(std::string_view region) {
    const uint64_t key = table::NameHash(region) | 1;
    for (size_t slot = key / 2;; ++slot) {
      Sums& own = sums[slot % std::size(sums)];
      uint64_t found = own.key;
      if ((!found && own.key.compare_exchange_strong(found, key)) || found == key) return own;
    }
  }

  bool wanted;     // Whether optbench.h's calls do anything.
  char name[256];  // The region to measure. Empty to list the names, or to time them all.
  bool times_all;
  std::atomic<int> names;
  Sums sums[3 * kMostNames];    // The host may ask for as many others as there are.
  std::atomic<uint64_t> calls;  // Those of optbench.h in the region, if blocks are counted.
};

struct Control {
  char message_path[64], reply_path[64];
  pid_t primary;  // The process whose regions count. Its children only ever help.
  bool count_blocks, callgrind, count_allocations;
  bool whole_process;  // There are no hooks, and the region is the life of the process.
  bool timed, may_fork;
  bool braked;       // See brake.h.
  bool has_one_cpu;  // Then a timed region is not charged for the time that others have it.
  StringLayout string_layout;
  int heap_padding;  // Bytes to allocate at the start, which moves all that is allocated later.

  uint64_t lists_only;  // The address of the flag behind --benchmark_list_tests.
  char listing_path[64];

  char rota_path[64];  // Empty unless other variants share the CPU (see rota.h).
  int seat;
  bool times_loops, in_slices;      // Of Google Benchmark.
  uint64_t place;                   // From the host: of the current benchmark's first turn.
  std::atomic<int64_t> set_up;      // Nanoseconds between its last two slices of one turn.
  std::atomic<int64_t> waited;      // See base/waiting.h. The host takes it after each case.
  std::atomic<int64_t> iterations;  // Of the timed loops that it waited in.

  Marks marks;

  uint64_t handlers[kHookCount];   // From the runtime.
  uint64_t originals[kHookCount];  // From the host.
  uint32_t patch_count;
  Patch patches[2 * kHookCount];

  int64_t reply;
  std::atomic<uint64_t> next_offset;  // In the memory file.
  std::atomic<uint32_t> lane_count;   // Ever made. A lane is the block counters of one thread.
  // By thread id: how many threads are starting a task that will get a lane. See session/tasks.h.
  std::atomic<uint8_t> starting[1 << 13];
  std::atomic<int64_t> expected_forks;  // Those that libc is about to make. Only qemu's need it.
  std::atomic<bool> failed;
  char failure[256];
  std::atomic<bool> counting;  // Whether a region is running, in any thread.
  std::atomic<uint64_t> allocations, allocated_bytes;  // The host takes them after each case.
  std::atomic<int64_t> blocks_left;  // At a fault, and for good. The host takes this too.
  std::atomic<int> heaps_seen;       // The programs that have started, and whose allocations count.

  uint32_t event_count;
  perf_event_attr events[kMaxGroupSize];  // Last: its size may differ for a cross-compiled runtime.
};
static_assert(sizeof(Control) <= kControlSize);

enum class Kind : uint32_t {
  kModule,        // path, address (the load bias), offset (a free page near the module)
  kPlanHooks,     // Waits until the host has filled in Control::patches.
  kExtent,        // lane's counters for path, from link-time address, are at offset and size.
  kLaneEnded,     // lane
  kSetUpDone,     // Before any benchmark. Waits for a BenchmarkAction.
  kNewRun,        // threads. Waits for the iterations to run, or 0 to leave them.
  kFirstOn,       // Counting starts in lane and nothing else was counting. Waits.
  kResumedOn,     // The same after a pause. Waits.
  kLastOff,       // Nothing counts any longer. Waits.
  kRegionEnded,   // iterations, reading, failed (a pause was missed). Waits.
  kRegionNamed,   // path (a name of optbench.h)
  kFirstEntry,    // From now on, lane is parked except in the region. Waits.
  kRegionLeft,    // reading
  kTestStarting,  // path (the test's name), can_fork. Waits for a TestAction.
  kTestEnded,     // failed, skipped, real_time, cpu_time. Waits.
  kForkEnded,     // status. Waits.
};

struct Message {
  Kind kind;
  pid_t pid = 0;
  uint32_t lane = 0;
  int32_t threads = 0;
  uint64_t address = 0, offset = 0, size = 0;
  int64_t iterations = 0;
  bool can_fork = false, failed = false, skipped = false;
  int32_t status = 0;
  int64_t real_time = 0, cpu_time = 0;  // Nanoseconds.
  Reading reading = {};
  char path[2048] = {};
};
static_assert(sizeof(Message) <= 4096, "A longer write to a pipe is not atomic.");

}  // namespace optbench::protocol
