// Notes every file that a command and its children name to the kernel, so that optbench knows what
// a count depended on. cache/trace.py reads the notes.
//
// This needs ptrace. With a listener, as in task_filter.h, a signal would make an open() fail.
#pragma once

#include <sys/types.h>

#include "base/fd.h"

namespace optbench {

// In the command, once it is traced: has the kernel stop it at each call that names a file.
bool FilterFiles();

// Each note is a Use, the file's stamp before the call or "-", a space, its path and a NUL.
class FileTrace {
 public:
  enum Use : char {
    kStarted = 's',
    kLooks = 'l',  // Only at what stat() gives.
    kReads = 'r',
    kCreates = 'c',  // Which fails if it is there.
    kModifies = 'm',
    kOverwrites = 'w',
    kAppends = 'a',
    kAsksItsPlace = 'p',
    kTraces = 't',  // Which fails while we do.
    kMemory = 'k',  // In place of a path, the most KiB that one process has held.
    kUnknown = 'u',
  };

  explicit FileTrace(const char* notes);

  static bool Attach(pid_t command);
  // For a wait status that says that the task has stopped.
  void Resume(pid_t task, int status);
  void Note(Use use, const char* path = "");
  void NoteMemory(long kibibytes);

 private:
  void NoteCall(pid_t task);
  void NotePath(Use use, pid_t task, int folder, const char* name);

  Fd notes_;
  int room_ = 200'000;
  long most_memory_ = 0;
};

}  // namespace optbench
