#include "runtime/region.h"

#include <new>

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

void SwitchOn(Kind kind) {
  if (control->count_blocks || control->callgrind) {
    const Lock lock(mutex);
    if (running_count++ == 0) {
      callgrind::StartCounting();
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
  pthread_setspecific(thread_end, &state);
  group = apart ? OpenGroup(thread_storage) : process_group;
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
  if (!control->count_blocks && !control->callgrind) return;
  const Lock lock(mutex);
  if (--running_count > 0) return;
  callgrind::StopCounting();
  if (HasHelpers()) Ask({.kind = Kind::kLastOff, .lane = CurrentLane()});
}

void ResumeRegion() {
  if (state == RegionState::kPaused) SwitchOn(Kind::kResumedOn);
}

void EndRegion(int64_t iterations) {
  PauseRegion();
  if (state != RegionState::kPaused) return;
  state = RegionState::kOutside;
  const Reading reading = ReadGroup().Since(at_begin);
  ReleaseGroup();
  Ask({.kind = Kind::kRegionEnded,
       .lane = CurrentLane(),
       .iterations = iterations,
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

}  // namespace optbench::runtime
