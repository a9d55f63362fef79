// Handlers for benchmark::State, whose loop is the region.
#include "runtime/hooks.h"
#include "runtime/region.h"

namespace optbench::runtime {
namespace {

using namespace protocol;
using Word = intptr_t;

// How State begins, from 1.7 to 1.9. Inline code in every benchmark depends on it.
struct State {
  int64_t remaining, batch_leftover, max_iterations;
};

thread_local int64_t planned_iterations = 0;
thread_local bool threaded = false;

// The State of a Setup() or Teardown() callback has no timer, and is not a run.
Word ChooseIterations(Word iterations, Word threads, Word timer) {
  if (!IsPrimary() || !timer) return iterations;
  const auto thread_count = static_cast<int32_t>(threads);
  const int64_t chosen =
      Ask({.kind = Kind::kNewRun, .threads = thread_count, .iterations = iterations});
  threaded = thread_count > 1;
  return planned_iterations = chosen ? chosen : iterations;
}

// Later versions add parameters at the end. Passing on a word too many is harmless.
void NewState(State* state, Word iterations, Word ranges, Word thread, Word threads, Word timer,
              Word b, Word c, Word d) {
  CallOriginal(kNewState, state, ChooseIterations(iterations, threads, timer), ranges, thread,
               threads, timer, b, c, d);
}

void NewNamedState(State* state, Word name, Word iterations, Word ranges, Word thread, Word threads,
                   Word timer, Word b, Word c, Word d, Word e, Word f) {
  CallOriginal(kNewNamedState, state, name, ChooseIterations(iterations, threads, timer), ranges,
               thread, threads, timer, b, c, d, e, f);
}

void StartLoop(State* state) {
  if (IsPrimary() && state->max_iterations != planned_iterations) {
    Fail("this Google Benchmark's State is not the one of versions 1.7 to 1.9");
  }
  PrepareRegion(threaded);
  CallOriginal(kStartLoop, state);  // Returns when all of the benchmark's threads are here.
  BeginRegion();
}

void FinishLoop(State* state) {
  PauseRegion();
  EndRegion(state->max_iterations + state->batch_leftover);
  CallOriginal(kFinishLoop, state);
}

void PauseLoop(State* state) {
  PauseRegion();
  CallOriginal(kPauseLoop, state);
}

void ResumeLoop(State* state) {
  CallOriginal(kResumeLoop, state);
  ResumeRegion();
}

}  // namespace

void AddGoogleBenchmarkHandlers() {
  SetHandler(kNewState, NewState);
  SetHandler(kNewNamedState, NewNamedState);
  SetHandler(kStartLoop, StartLoop);
  SetHandler(kFinishLoop, FinishLoop);
  SetHandler(kPauseLoop, PauseLoop);
  SetHandler(kResumeLoop, ResumeLoop);
}

}  // namespace optbench::runtime
