#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "binary/table_format.h"
#include "session/without_times.h"

namespace optbench {

// What is kept of a program's output, however long: its end, and a hash of it all.
class Output {
 public:
  // The hash leaves out `paths`, which differ from build to build.
  explicit Output(const std::vector<std::string>& paths) : paths_(paths) {}

  void Add(std::string_view text) {
    tail_ += text.substr(text.size() - std::min(text.size(), kTail));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), kTail));
    unhashed_ += text;
    size_t longest = 0;
    for (const std::string& path : paths_) {
      std::string rest;
      size_t done = 0;
      for (size_t at = 0; (at = unhashed_.find(path, done)) != path.npos; done = at + path.size()) {
        rest.append(unhashed_, done, at - done);
      }
      unhashed_.replace(0, done, rest);
      longest = std::max(longest, path.size());
    }
    const size_t certain = unhashed_.size() - std::min(unhashed_.size(), longest);
    hash_ = table::NameHash({unhashed_.data(), certain}, hash_);
    if (start_.size() <= kMostWithoutTimes) start_.append(unhashed_, 0, certain);
    unhashed_.erase(0, certain);
  }

  void ClearTail() { tail_.clear(); }
  std::string tail() const { return tail_.substr(0, tail_.find_last_not_of(" \r\n") + 1); }
  uint64_t hash() const { return table::NameHash(unhashed_, hash_); }
  std::string WithoutTimes() const {
    return start_.size() > kMostWithoutTimes ? "" : DigestWithoutTimes(start_ + unhashed_);
  }

 private:
  static constexpr size_t kTail = 600, kMostWithoutTimes = 1 << 20;

  const std::vector<std::string>& paths_;
  std::string start_, tail_, unhashed_;
  uint64_t hash_ = table::NameHash("");
};

}  // namespace optbench
