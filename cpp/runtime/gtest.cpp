// Handlers for GoogleTest. The region lies between its reports that a test starts and ends: the
// fixture's construction, set-up, the body, tear-down and destruction.
#include <sys/wait.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>

#include "base/relatives.h"
#include "runtime/fork_pages.h"
#include "runtime/hooks.h"
#include "runtime/region.h"
#include "runtime/timing.h"

namespace optbench::runtime {
namespace {

using namespace protocol;

enum PartType : int { kSuccess, kNonFatalFailure, kFatalFailure, kSkip };  // TestPartResult::Type

thread_local std::jmp_buf* leave_test = nullptr;
bool in_test = false, forked = false;
std::atomic<bool> failed = false, skipped = false;  // Since the last test began or ended.
bool set_up_failed = false;
int64_t real_start = 0, cpu_start = 0;

// A fork would lose other threads, and share child processes between the tests. After a failure
// or a skip outside a test, only a fresh process can tell which tests it concerns.
bool CanFork() {
  return leave_test && !failed && !skipped && !HasMoreThreadsThan(1) && !HasChild() &&
         CanAffordFork();
}

// Returns in the child. The parent waits for it, then goes on to the next test.
void Fork() {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) Fail("fork", errno);
  if (child == 0) {
    setpgid(0, 0);
    control->primary = getpid();
    AdoptRegions();
    TakeOverPages();
    forked = true;
    return;
  }
  int status = 0;
  Retry([&] { return waitpid(child, &status, 0); });
  kill(-child, SIGKILL);
  control->primary = getpid();
  Ask({.kind = Kind::kForkEnded, .status = status});
  std::longjmp(*leave_test, 1);
}

// TestInfo::Run. Only it knows whether the filter selects the test, so the decision to leave is
// taken inside it, in TestStart, where it has nothing to destroy yet.
void RunTest(void* test) {
  std::jmp_buf here;
  leave_test = &here;
  if (setjmp(here) == 0) CallOriginal(kRunTest, test);
  leave_test = nullptr;
}

void TestStart(void* listeners, const char* test) {
  if (!IsPrimary()) return CallOriginal(kTestStart, listeners, test);
  Message starting{.kind = Kind::kTestStarting, .can_fork = control->may_fork && CanFork()};
  const char* field = test;  // A TestInfo begins with the suite's name and the test's.
  const char* suite = ReadString(field);
  std::snprintf(starting.path, sizeof starting.path, "%s.%s", suite, ReadString(field));
  const auto action = static_cast<TestAction>(Ask(starting));
  if (action == TestAction::kLeaveOut && leave_test) std::longjmp(*leave_test, 1);
  if (action == TestAction::kFork) Fork();

  // gtest skips a suite whose set-up failed, without going through TestInfo::Run.
  set_up_failed = failed.exchange(false) || (set_up_failed && !leave_test);
  skipped = false;
  in_test = true;
  CallOriginal(kTestStart, listeners, test);
  StartTogether();
  PrepareRegion(forked);
  BeginRegion();
  if (!control->timed) return;
  WatchForWaits();
  cpu_start = Now(CLOCK_PROCESS_CPUTIME_ID);
  real_start = Now(CLOCK_MONOTONIC);
}

void TestPart(void* listeners, const PartType* part) {
  if (*part == kSkip) skipped = true;
  if (*part == kNonFatalFailure || *part == kFatalFailure) failed = true;
  CallOriginal(kTestPart, listeners, part);
}

void TestEnd(void* listeners, void* test) {
  PauseRegion();
  if (!IsPrimary() || !in_test) return CallOriginal(kTestEnd, listeners, test);
  const int64_t real_time = Now(CLOCK_MONOTONIC) - real_start;
  const int64_t cpu_time = Now(CLOCK_PROCESS_CPUTIME_ID) - cpu_start;
  control->waited = Waited();
  EndTogether();
  EndRegion(1);
  CallOriginal(kTestEnd, listeners, test);  // A listener can still fail the test.
  in_test = false;
  std::fflush(nullptr);
  const bool was_skipped = skipped.exchange(false);
  const bool has_failed = failed.exchange(false) || (was_skipped && set_up_failed);
  Ask({.kind = Kind::kTestEnded,
       .failed = has_failed,
       .skipped = was_skipped,
       .real_time = real_time,
       .cpu_time = cpu_time});
  if (forked) _exit(0);
}

}  // namespace

void AddGoogleTestHandlers() {
  SetHandler(kRunTest, RunTest);
  SetHandler(kTestStart, TestStart);
  SetHandler(kTestPart, TestPart);
  SetHandler(kTestEnd, TestEnd);
}

}  // namespace optbench::runtime
