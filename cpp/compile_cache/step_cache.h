// Keeps what a step of a compile made, under a hash of its command and of all that it read.
//
// reads/HASH(command) holds the questions that the step last put to the system (see watcher.h).
// KIND/HASH(command, questions, answers) holds its outcome. So an outcome is found only while every
// answer is the same, whichever entries are lost or replaced.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <set>

#include "command/invocation.h"
#include "compile_cache/watcher.h"

namespace optbench {

std::string Digest(std::string_view bytes);

using Accesses = std::set<std::pair<Access, std::string>>;
Accesses ParseAccesses(std::string_view notes);

struct Outcome {
  std::string product, messages = {}, dependency_list = {};
  std::string transcript = {};  // Of served advisors. With other replies the outcome is another.
  Accesses accesses = {};
};

class Cache {
 public:
  // `build` is the real path of the build's folder. Builds in other folders share its entries,
  // unless their products could hold that path. With no `folder`, nothing is kept.
  Cache(std::filesystem::path folder, std::string build)
      : folder_(std::move(folder)), build_(std::move(build)) {}

  // Nothing if it is missing or damaged.
  std::optional<std::string> Load(const std::string& kind, const std::string& key) const;
  // A cache that cannot be written only makes builds slower.
  void Store(const std::string& kind, const std::string& key, const std::string& content) const;

  bool exists() const { return !folder_.empty(); }
  const std::string& build() const { return build_; }
  // With a mark in place of the build's path, and back.
  std::string Portable(std::string_view text) const;
  std::string Local(std::string_view text) const;

 private:
  std::filesystem::path folder_;
  std::string build_;
};

class CachedStep {
 public:
  // Before the step runs. `context` is all that decides its outcome besides what it reads.
  CachedStep(const Cache& cache, std::string kind, const Invocation& call,
             const std::string& context);

  std::optional<Outcome> Find() const;
  // Does nothing if the step asked for the time, or if a file has changed since it began.
  void Keep(const Outcome& outcome, bool holds_directory) const;

 private:
  std::string Answers(const Accesses& questions) const;

  const Cache& cache_;
  std::string kind_, command_;
  timespec began_{};
};

}  // namespace optbench
