#pragma once

#include <fcntl.h>

#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "base/fd.h"

namespace optbench {

// Its message is written for the user.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline std::string Reason(int error) { return std::generic_category().message(error); }

// Passes on the result of a system call, or throws if it failed.
template <typename Result>
Result Checked(Result result, const std::string& what) {
  if (result == -1) throw Error(what + ": " + Reason(errno));
  return result;
}

// The words as exec takes them.
inline std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

inline void Preload(const std::string& library, std::vector<std::string>& environment) {
  for (std::string& entry : environment) {
    if (!entry.starts_with("LD_PRELOAD=")) continue;
    entry += ":" + library;
    return;
  }
  environment.push_back("LD_PRELOAD=" + library);
}

struct Pipe {
  Pipe() {
    int ends[2];
    Checked(pipe2(ends, O_CLOEXEC), "pipe");
    read = Fd(ends[0]);
    write = Fd(ends[1]);
  }
  Fd read, write;
};

// A name by which a child can open one of our descriptors. It needs no cleaning up, it works in a
// program that closes the descriptors it inherits, and its length is always the same.
inline std::string PathOf(const Fd& fd) {
  const std::string rest = std::to_string(getpid()) + "/fd/" + std::to_string(fd.get());
  return "/proc" + std::string(22 - rest.size(), '/') + rest;
}

}  // namespace optbench
