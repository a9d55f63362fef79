#include "runtime/region.h"

#include <new>

#include "base/relatives.h"
#include "runtime/callgrind.h"
#include "runtime/channel.h"
#include "runtime/lanes.h"

namespace optbench::runtime {
namespace {

using protocol::Kind;

enum class RegionState { kOutside, kRunning, kPaused };

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
int running_count = 0;
bool primary = false;
pthread_key_t thread_end;

// Opened first thing, so that every later thread and child inherits it. It is never destroyed.
alignas(CounterGroup) char process_storage[sizeof(CounterGroup)];
CounterGroup* process_group = nullptr;

thread_local RegionState state = RegionState::kOutside;
// One group cannot be paused for one of its threads only, so regions that overlap get one each.
alignas(CounterGroup) thread_local char thread_storage[sizeof(CounterGroup)];
thread_local CounterGroup* group = nullptr;
thread_local Reading at_begin;
thread_local bool had_region = false;  // Then it is no helper, even while it has none.

CounterGroup* OpenGroup(char* storage) {
  auto* opened = new (storage) CounterGroup;
  if (const int error = opened->Open({control->events, control->event_count}, 0)) {
    Fail("perf_event_open", error);
  }
  return opened;
}

Reading ReadGroup() {
  if (!group->intact()) {
    Fail("the program closed the descriptors of the perf engine's counters. Use another engine");
  }
  return group->Read();
}

void ReleaseGroup() {
  if (!group) return;
  if (group != process_group) group->~CounterGroup();
  group = nullptr;
  const Lock lock(mutex);
  callgrind::RemoveRegion();
}

// The host sees that the region never ended, and fails its case.
void AbandonRegion() {
  PauseRegion();
  state = RegionState::kOutside;
  ReleaseGroup();
}

// A parked lane stays still by itself. The host has to cut the helpers' counts at each boundary.
bool HasHelpers() { return control->lane_count > 1; }

// The kernel follows helpers for the perf engine, and times need no following.
bool CountsHelpers() {
  return control->count_blocks || control->callgrind || control->count_allocations;
}

// One that has been joined may take a moment to go.
bool KeepsMoreThreadsThan(int count) {
  for (int tries = 0; tries < 1000; ++tries, usleep(1000)) {
    if (!HasMoreThreadsThan(count)) return false;
  }
  return true;
}

void SwitchOn(Kind kind) {
  if (CountsHelpers()) {
    const Lock lock(mutex);
    if (running_count++ == 0) {
      if (control->callgrind && HasChild()) {
        Fail(
            "a child was started outside the region, so Callgrind would miss its work. Start it "
            "and wait for it inside, or judge by time");
      }
      callgrind::StartCounting();
      control->counting = true;
      if (kind == Kind::kFirstOn || HasHelpers()) Ask({.kind = kind, .lane = CurrentLane()});
    }
  }
  state = RegionState::kRunning;
  Unpark();
  group->Enable();
}

}  // namespace

void StartRegions() {
  primary = true;
  process_group = OpenGroup(process_storage);
  pthread_key_create(&thread_end, [](void*) { AbandonRegion(); });
  pthread_atfork(nullptr, nullptr, [] {
    primary = false;
    state = RegionState::kOutside;
    group = nullptr;
    had_region = false;
  });
}

void AdoptRegions() { primary = true; }

void PrepareRegion(bool apart) {
  if (!primary) return;
  AbandonRegion();
  {
    const Lock lock(mutex);
    callgrind::AddRegion();
  }
  Park();
  had_region = true;
  pthread_setspecific(thread_end, &state);
  group = apart ? OpenGroup(thread_storage) : process_group;
}

void RefuseEarlierHelpers(int threads) {
  if (primary && control->event_count && (HasChild() || KeepsMoreThreadsThan(threads))) {
    Fail(
        "a thread or child was started before the loop, which perf cannot count in a benchmark "
        "with Threads(). Use another engine, or one thread");
  }
}

void BeginRegion() {
  if (!primary || !group || state != RegionState::kOutside) return;
  at_begin = ReadGroup();
  SwitchOn(Kind::kFirstOn);
}

void PauseRegion() {
  if (state != RegionState::kRunning) return;
  group->Disable();
  Park();
  state = RegionState::kPaused;
  if (!CountsHelpers()) return;
  const Lock lock(mutex);
  if (--running_count > 0) return;
  control->counting = false;
  callgrind::StopCounting();
  if (HasHelpers()) Ask({.kind = Kind::kLastOff, .lane = CurrentLane()});
}

void ResumeRegion() {
  if (state == RegionState::kPaused) SwitchOn(Kind::kResumedOn);
}

void EndRegion(int64_t iterations, bool missed_a_pause) {
  PauseRegion();
  if (state != RegionState::kPaused) return;
  state = RegionState::kOutside;
  const Reading reading = ReadGroup().Since(at_begin);
  ReleaseGroup();
  Ask({.kind = Kind::kRegionEnded,
       .lane = CurrentLane(),
       .iterations = iterations,
       .failed = missed_a_pause,
       .reading = reading});
}

void EnterRegion() {
  if (state == RegionState::kOutside) {
    PrepareRegion(false);
    if (!group) return;
    Ask({.kind = Kind::kFirstEntry, .lane = CurrentLane()});
    state = RegionState::kPaused;
  }
  at_begin = ReadGroup();
  ResumeRegion();
}

void LeaveRegion() {
  PauseRegion();
  if (group && control->event_count) {
    Tell({.kind = Kind::kRegionLeft, .reading = ReadGroup().Since(at_begin)});
  }
}

bool HasRegions() { return primary; }

bool InRegion() { return had_region ? state == RegionState::kRunning : control->counting.load(); }

void ExpectHelper() {
  if (!primary || !control->callgrind) return;
  const Lock lock(mutex);
  callgrind::ExpectHelper();
}

}  // namespace optbench::runtime
