// Valgrind preloads this into every dynamic program, whatever its environment. It is linked to be
// initialised first, so it runs between the loader's work and the first constructor.
//
// What the loader costs depends on the names of folders, on the environment and on what optbench
// and Valgrind preload. So a process's count starts here.
#include "runtime/callgrind_request.h"
#include "runtime/channel.h"

namespace optbench::runtime::callgrind {
namespace {

[[gnu::constructor]] void StartAfterLoader(int, char**, char** environment) {
  environ = environment;  // libc has yet to do this.
  const int program_errno = errno;
  if (Connect() && control->counting) SendRequest(kStart);  // It is the child of a region.
  errno = program_errno;
  SendRequest(kZero);
}

}  // namespace
}  // namespace optbench::runtime::callgrind
