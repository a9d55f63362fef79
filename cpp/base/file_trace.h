// Notes every file that a command and its children name to the kernel, so that optbench knows what
// a count or a build depended on. cache/trace.py reads the notes.
//
// This needs ptrace. With a listener, as in task_filter.h, a signal would make an open() fail.
#pragma once

#include <sys/types.h>

#include <optional>
#include <unordered_map>

#include "base/fd.h"
#include "base/step_notes.h"

namespace optbench {

// In the command, once it is traced: has the kernel stop it at each call that names a file.
// With `without_rings` it is denied io_uring, as in Docker, and libuv then makes ordinary calls.
bool FilterFiles(bool without_rings);

// Each note is a Use, the file's stamp before the call or "-", a space, its path and a NUL.
class FileTrace {
 public:
  enum Use : char {
    kStarted = 's',
    kLooks = 'l',  // Only at what stat() gives.
    kReads = 'r',
    kRuns = 'x',
    kConnects = 'o',  // In place of a path, an abstract socket's name.
    kCreates = 'c',   // Which fails if it is there.
    kModifies = 'm',
    kOverwrites = 'w',
    kAppends = 'a',
    kTouches = 'h',  // It changes the file's stamp, but not its content.
    kAsksItsPlace = 'p',
    kTraces = 't',  // Which fails while we do.
    kMemory = 'k',  // In place of a path, the most KiB that one process has held.
    kUnknown = 'u',
  };

  // `notes` is a file, or for a build the folder of base/step_notes.h. `options` are the guard's.
  FileTrace(const char* notes, long options);

  // Whether or not it can be attached to.
  void Begin(pid_t command);
  static bool Attach(pid_t command);
  // For a wait status that says that the task has stopped.
  void Resume(pid_t task, int status);
  // For one that says that it has ended.
  void Ended(pid_t task, int status, long kibibytes);
  void Finish();

 private:
  void Note(pid_t task, Use use, const char* path = "");
  void NoteCall(pid_t task);
  void NotePath(Use use, pid_t task, int folder, const char* name);
  void Adopt(pid_t parent);

  Fd notes_;
  std::optional<StepNotes> steps_;
  std::unordered_map<pid_t, int>
      early_;  // The stops of tasks that their parents have yet to report.
  bool has_started_ = false;
  int room_ = 200'000;
  long most_memory_ = 0;
};

}  // namespace optbench
