// The entry points of the library that optbench preloads into a measured program. The library
// uses only libc, and never malloc, which the program may have replaced with code that counts.
#include <dlfcn.h>
#include <sys/mman.h>

#include "runtime/callgrind.h"
#include "runtime/hooks.h"
#include "runtime/lanes.h"
#include "runtime/region.h"

namespace optbench::runtime {
namespace {

// Other libraries' constructors may run before ours, so every entry point comes here first.
[[gnu::constructor]] void Start() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    const int program_errno = errno;
    if (!Connect()) return;
    if (control->count_blocks) StartLanes();
    callgrind::Join();
    if (IsPrimary() && !control->whole_process) {
      StartRegions();
      InstallHooks();
    } else {
      Unpark();
    }
    errno = program_errno;
  });
}

bool CountsBlocks() {
  Start();
  return control && control->count_blocks;
}

struct ThreadStart {
  void* (*routine)(void*);
  void* argument;
};

void* RunInLane(void* page) {
  const ThreadStart start = *static_cast<ThreadStart*>(page);
  munmap(page, sizeof start);
  AddLane();
  return start.routine(start.argument);
}

}  // namespace
}  // namespace optbench::runtime

using namespace optbench::runtime;

// NOLINTNEXTLINE(bugprone-reserved-identifier): it must not clash with the program's names.
extern "C" [[gnu::visibility("default")]] void __optbench_module_loaded() {
  if (CountsBlocks()) UpdateModules();
}

// A new thread would otherwise inherit its creator's lane.
extern "C" [[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                             const pthread_attr_t* attributes,
                                                             void* (*routine)(void*),
                                                             void* argument) noexcept {
  static const auto kCreate =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  if (!CountsBlocks()) return kCreate(thread, attributes, routine, argument);
  void* page = mmap(nullptr, sizeof(ThreadStart), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return EAGAIN;
  *static_cast<ThreadStart*>(page) = {routine, argument};
  const int error = kCreate(thread, attributes, RunInLane, page);
  if (error) munmap(page, sizeof(ThreadStart));
  return error;
}
