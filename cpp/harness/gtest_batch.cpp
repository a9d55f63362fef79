#include "harness/gtest_batch.h"

#include <sys/mman.h>

#include <fstream>

namespace optbench {
namespace {

using protocol::Kind;
using protocol::Message;
using protocol::TestAction;

constexpr size_t kMaxArgumentSize = 100'000;  // The kernel takes 128 KB.

Failure EndedEarly(const Failure& how) {
  return how.status == "failed" && how.message.starts_with("exit")
             ? Failure{"failed", "the test ended its process with " + how.message}
             : how;
}

}  // namespace

TestFilter::TestFilter(const Tests& tests, bool everything) : flag_("--gtest_filter=") {
  if (everything) flag_ += "*";
  for (auto test = tests.begin(); !everything && test != tests.end(); ++test) {
    if (test != tests.begin()) flag_ += ':';
    // A filter has no escapes. Tests that match by accident are left out when they start.
    for (const char c : test->second) flag_ += c == ':' || c == '-' || c == '*' ? '?' : c;
  }
  if (flag_.size() <= kMaxArgumentSize) return;
  file_ = Fd(Checked(memfd_create("filter", MFD_CLOEXEC), "memfd_create"));
  std::ofstream(PathOf(file_)) << flag_ << "\n";
  flag_ = "--gtest_flagfile=" + PathOf(file_);
}

TestBatch::TestBatch(const Job& job, const TestSelection& selection, Tests& pending,
                     bool only_first, SampleLog& log)
    : pending_(pending),
      batch_(only_first ? Tests{*pending.begin()} : pending),
      log_(log),
      forks_(selection.isolation == Isolation::kFork && !only_first),
      only_test_(only_first ? batch_.begin()->second : ""),
      filter_(batch_, batch_.size() == selection.names.size()),
      session_(job, {filter_.flag()},
               selection.isolation == Isolation::kFork ? Session::Scope::kForkedTests
                                                       : Session::Scope::kTests) {
  for (const auto& [index, name] : batch_) by_name_[name];
  for (int index = std::ssize(selection.names); index-- > 0;) {
    const auto found = by_name_.find(selection.names[index]);
    if (found != by_name_.end()) found->second.push_back(index);
  }
}

void TestBatch::Run() {
  while (!session_.ended()) {
    const std::optional<Message> message = session_.Next();
    if (!message) continue;
    TestAction action = TestAction::kLeaveOut;
    if (message->kind == Kind::kTestStarting) {
      could_fork_ = message->can_fork;
      if (forks_ && !could_fork_) return;
      action = Start(*message);
    } else if (message->kind == Kind::kTestEnded && current_) {
      End(*message);
    } else if (message->kind == Kind::kForkEnded && current_) {
      Fail(*current_, EndedEarly(session_.failure().value_or(FailureOfStatus(message->status))));
    }
    session_.Reply(static_cast<int64_t>(action));
  }
  ExplainTheRest();
}

TestAction TestBatch::Start(const Message& message) {
  session_.RestartTimeout();
  session_.ClearOutput();
  session_.DropCounts();
  current_.reset();
  const auto found = by_name_.find(ToUtf8(message.path));
  if (found == by_name_.end() || found->second.empty()) return TestAction::kLeaveOut;
  const int index = found->second.back();
  found->second.pop_back();
  if (!batch_.contains(index)) return TestAction::kLeaveOut;
  current_ = index;
  any_started_ = true;
  return forks_ ? TestAction::kFork : TestAction::kRunInPlace;
}

void TestBatch::End(const Message& message) {
  const int index = current_.value_or(0);
  session_.RestartTimeout();
  if (message.failed) return Fail(index, {"failed", "the test failed"});
  if (message.skipped) return Fail(index, {"skipped", "the test skipped itself"});
  nlohmann::json sample;
  if (const auto failure = session_.TakeCounts(1, sample)) {
    return Fail(index, *failure, false);
  }
  if (session_.timed()) {
    sample["times"] = session_.Times(static_cast<double>(message.real_time),
                                     static_cast<double>(message.cpu_time),
                                     static_cast<double>(session_.control().waited));
  }
  log_.AddSample(index, std::move(sample));
  batch_.erase(index);
  pending_.erase(index);
  current_.reset();
}

void TestBatch::Fail(int index, const Failure& failure, bool with_output) {
  log_.AddFailure(index, failure, with_output ? session_.OutputTail() : "");
  batch_.erase(index);
  pending_.erase(index);
  current_.reset();
  any_failed_ |= failure.status != "skipped";
}

void TestBatch::ExplainTheRest() {
  const std::optional<Failure> failure = session_.failure();
  if (current_) return Fail(*current_, EndedEarly(failure.value_or(FailureOfStatus(0))));
  if (batch_.empty()) {
    // A parent of forks tears down what its tests never touched, so its verdict means nothing.
    // GoogleTest.check runs them together instead.
    const bool explained = forks_ || (any_failed_ && failure && failure->status == "failed");
    if (failure && !explained) {
      log_.AddFailure(SampleLog::kWholeProgram, *failure, session_.OutputTail(), only_test_);
    }
    return;
  }
  if (any_started_) return;  // A fresh process will show whether the rest can run.
  // Set-up failed: that of the first test's suite, or the program's, which every suite will meet.
  const auto suite_of = [](std::string_view name) { return name.substr(0, name.find('.')); };
  const std::string_view suite = suite_of(batch_.begin()->second);
  while (!batch_.empty() && (!failure || suite_of(batch_.begin()->second) == suite)) {
    Fail(batch_.begin()->first,
         failure.value_or(Failure{"missing", "the executable lists it but did not run it"}));
  }
}

}  // namespace optbench
