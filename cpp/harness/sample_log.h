#pragma once

#include <functional>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>

#include "session/session.h"

namespace optbench {

// Writes each case's outcome as a line of JSON the moment that it is known.
class SampleLog {
 public:
  // The index of an outcome that belongs to the executable rather than to one of its cases.
  static constexpr int kWholeProgram = -1;

  SampleLog(const std::string& path, std::function<void()> on_case);

  void AddSample(int index, nlohmann::json sample);
  // `after` is a test that passed, in a process of its own that then failed.
  void AddFailure(int index, const Failure& failure, const std::string& output = "",
                  const std::string& after = "");

 private:
  std::string path_;
  Fd file_;
  std::mutex writing_;
  std::function<void()> on_case_;
};

// Replaces bytes that are not UTF-8.
std::string ToUtf8(const std::string& bytes);

}  // namespace optbench
