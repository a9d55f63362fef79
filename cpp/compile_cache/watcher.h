// What optbench-fork-server.so notes of the compiler that it is preloaded into.
//
// A dependency file names only the headers that were found. The notes have every file, folder and
// variable that clang asked for, found or not. Each is an Access, a name and a NUL.
#pragma once

namespace optbench {

constexpr char kWatchVariable[] = "OPTBENCH_WATCH";  // The descriptor that gets the notes.

enum class Access : char {
  kStarted = 'p',  // A program.
  kRead = 'r',
  kLookedAt = 's',
  kMissed = 'm',
  kListed = 'd',
  kWritten = 'w',
  kVariable = 'e',
  kClock = 't',  // As for __TIME__.
};

}  // namespace optbench
