// Handlers for benchmark::State, whose loop is the region.
#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>

#include "runtime/hooks.h"
#include "runtime/region.h"
#include "runtime/timing.h"

namespace optbench::runtime {
namespace {

using namespace protocol;
using Word = intptr_t;

// How State begins, from 1.7 to 1.9. Inline code in every benchmark depends on it.
struct State {
  int64_t remaining, batch_leftover, max_iterations;
};

thread_local int64_t planned_iterations = 0;
thread_local int thread_count = 1;

// How ThreadTimer begins, from 1.7 to 1.9. A pause or a resumption changes it, even if inlined.
struct Timer {
  bool of_process, running;
  double real_start, cpu_start, real_used;

  bool operator==(const Timer&) const = default;
};

thread_local const Timer* run_timer = nullptr;
thread_local Timer timer_as_left;
thread_local bool missed_a_pause = false;

void CheckTimer() { missed_a_pause |= run_timer && *run_timer != timer_as_left; }

void NoteTimer() {
  if (run_timer) timer_as_left = *run_timer;
}

// For a benchmark that is timed. It has one thread.
Word timed_benchmark = 0;
int64_t chosen_iterations = 0, slice_ended = 0;
int slice_count = 0;

// A turn has two slices, and the set-up and tear-down that follow each.
void StartSlice() {
  if (slice_count++ % 2) {
    control->set_up = Now(CLOCK_THREAD_CPUTIME_ID) - slice_ended;
  } else {
    TakeTurn(slice_count);
  }
}

// The State of a Setup() or Teardown() callback has no timer, and is not a run.
Word ChooseIterations(Word iterations, Word ranges, Word threads, Word timer) {
  if (!IsPrimary() || !timer) return iterations;
  // Each benchmark has its own ranges, even if they are empty.
  if (control->times_loops && std::exchange(timed_benchmark, ranges) == ranges) {
    return planned_iterations = chosen_iterations ? chosen_iterations : iterations;
  }
  thread_count = static_cast<int32_t>(threads);
  const int64_t chosen =
      Ask({.kind = Kind::kNewRun, .threads = thread_count, .iterations = iterations});
  run_timer = control->times_loops ? nullptr : reinterpret_cast<const Timer*>(timer);
  if (control->times_loops) {
    chosen_iterations = chosen;
    slice_count = 0;
  }
  return planned_iterations = chosen ? chosen : iterations;
}

// Later versions add parameters at the end. Passing on a word too many is harmless.
void NewState(State* state, Word iterations, Word ranges, Word thread, Word threads, Word timer,
              Word b, Word c, Word d) {
  CallOriginal(kNewState, state, ChooseIterations(iterations, ranges, threads, timer), ranges,
               thread, threads, timer, b, c, d);
}

void NewNamedState(State* state, Word name, Word iterations, Word ranges, Word thread, Word threads,
                   Word timer, Word b, Word c, Word d, Word e, Word f) {
  CallOriginal(kNewNamedState, state, name, ChooseIterations(iterations, ranges, threads, timer),
               ranges, thread, threads, timer, b, c, d, e, f);
}

void StartLoop(State* state) {
  if (IsPrimary() && state->max_iterations != planned_iterations) {
    Fail("this Google Benchmark's State is not the one of versions 1.7 to 1.9");
  }
  control->in_slices ? StartSlice() : StartTogether();
  if (control->times_loops) {
    WatchForWaits();
    return CallOriginal(kStartLoop, state);
  }
  if (thread_count > 1) RefuseEarlierHelpers(thread_count);
  PrepareRegion(thread_count > 1);
  CallOriginal(kStartLoop, state);  // Returns when all of the benchmark's threads are here.
  NoteTimer();
  missed_a_pause = false;
  BeginRegion();
}

void FinishLoop(State* state) {
  PauseRegion();
  CheckTimer();
  EndRegion(state->max_iterations + state->batch_leftover, missed_a_pause);
  CallOriginal(kFinishLoop, state);
  if (control->times_loops && IsPrimary()) {
    control->waited += Waited();
    control->iterations += state->max_iterations + state->batch_leftover;
    slice_ended = Now(CLOCK_THREAD_CPUTIME_ID);
  }
  if (!control->in_slices) EndTogether();
}

void PauseLoop(State* state) {
  PauseRegion();
  CheckTimer();
  CallOriginal(kPauseLoop, state);
  NoteTimer();
}

void ResumeLoop(State* state) {
  CheckTimer();
  CallOriginal(kResumeLoop, state);
  NoteTimer();
  ResumeRegion();
}

size_t RunAll(Word display, Word file, Word filter) {
  using Original = size_t (*)(Word, Word, Word);
  return reinterpret_cast<Original>(control->originals[kRunBenchmarks])(display, file, filter);
}

[[noreturn]] void List(Word display, Word file, Word filter) {
  *reinterpret_cast<bool*>(control->lists_only) = true;
  std::fflush(nullptr);  // Whatever else the program has printed.
  dup2(Fd(open(control->listing_path, O_WRONLY | O_CLOEXEC)).get(), STDOUT_FILENO);
  const size_t count = RunAll(display, file, filter);
  std::fflush(nullptr);
  dprintf(STDOUT_FILENO, "%zu", count);  // A name may take up several lines.
  _exit(0);
}

// True in the child. The parent waits for it.
bool InFork() {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) Fail("fork", errno);
  if (child == 0) {
    setpgid(0, 0);
    control->primary = getpid();
    AdoptRegions();
    return true;
  }
  int status = 0;
  Retry([&] { return waitpid(child, &status, 0); });
  kill(-child, SIGKILL);
  control->primary = getpid();
  Ask({.kind = Kind::kForkEnded, .status = status});
  return false;
}

// Every form of RunSpecifiedBenchmarks ends up here. A fork goes on to the end of the program.
size_t RunBenchmarks(Word display, Word file, Word filter) {
  using enum BenchmarkAction;
  static bool decided = false;
  while (IsPrimary() && !decided) {
    const auto action = static_cast<BenchmarkAction>(Ask({.kind = Kind::kSetUpDone}));
    decided = action == kRunInPlace || action == kListInPlace || InFork();
    if (decided && (action == kListInPlace || action == kListInFork)) List(display, file, filter);
  }
  return RunAll(display, file, filter);
}

}  // namespace

void AddGoogleBenchmarkHandlers() {
  SetHandler(kRunBenchmarks, RunBenchmarks);
  SetHandler(kNewState, NewState);
  SetHandler(kNewNamedState, NewNamedState);
  SetHandler(kStartLoop, StartLoop);
  SetHandler(kFinishLoop, FinishLoop);
  SetHandler(kPauseLoop, PauseLoop);
  SetHandler(kResumeLoop, ResumeLoop);
}

}  // namespace optbench::runtime
