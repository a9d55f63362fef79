// The entry points of the library that optbench preloads into a measured program. The library
// uses only libc, and no malloc for itself, which the program may have replaced with code that
// counts.
#include <alloca.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <threads.h>

#include <cstdlib>

#include "base/task_filter.h"
#include "runtime/brake.h"
#include "runtime/callgrind.h"
#include "runtime/hooks.h"
#include "runtime/lanes.h"
#include "runtime/marks.h"
#include "runtime/region.h"

namespace optbench::runtime {
namespace {

void* volatile heap_padding;

// Other libraries' constructors may run before ours, so every entry point comes here first.
[[gnu::constructor]] void Start() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    const int program_errno = errno;
    if (!control && !Connect()) return;
    if (control->count_blocks) StartLanes();
    if (control->braked) BrakeThread();
    callgrind::Join();
    if (IsPrimary() && !control->whole_process) {
      if (control->heap_padding) heap_padding = std::malloc(control->heap_padding);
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

template <typename Result>
struct ThreadStart {
  Result (*routine)(void*);
  void* argument;

  static Result Run(void* page) {
    const ThreadStart start = *static_cast<ThreadStart*>(page);
    munmap(page, sizeof start);
    if (control->count_blocks) AddLane();
    if (control->braked) BrakeThread();
    return start.routine(start.argument);
  }
};

// A new thread would otherwise inherit its creator's lane. `create` returns 0 if it started.
template <typename Result, typename Create>
int StartInLane(Result (*routine)(void*), void* argument, Create create) {
  if (!CountsBlocks()) {
    ExpectHelper();
    if (!control || !control->braked) return create(routine, argument);
  }
  const ThreadStart<Result> start{routine, argument};
  void* page =
      mmap(nullptr, sizeof start, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) Fail("mmap", errno);
  *static_cast<ThreadStart<Result>*>(page) = start;
  auto& starting = control->starting[gettid() % std::size(control->starting)];
  ++starting;
  const int error = create(start.Run, page);
  --starting;
  if (error) munmap(page, sizeof start);
  return error;
}

}  // namespace
}  // namespace optbench::runtime

using namespace optbench::runtime;

#pragma GCC visibility push(default)

// NOLINTNEXTLINE(bugprone-reserved-identifier): it must not clash with the program's names.
extern "C" void __optbench_module_loaded() {
  if (CountsBlocks()) return UpdateModules();
  getsid(optbench::kAskListener);
}

// Starts the stack at one place in its page, which a loop that aligns a pointer would otherwise
// count. Containers often forbid turning address randomisation off.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __libc_start_main(void* main, int count, char** words, void* init, void* fini,
                                 void* loader_fini, void* stack_end) {
  const auto next = reinterpret_cast<decltype(&__libc_start_main)>(dlsym(RTLD_NEXT, __func__));
  const uintptr_t offset = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) % 4096;
  void* padding = alloca(CountsBlocks() ? offset + 16 : 16);
  const int status = next(main, count, words, init, fini, loader_fini, stack_end);
  asm volatile("" : : "r"(padding));  // Keeps it allocated until here.
  return status;
}

extern "C" unsigned long __getauxval(unsigned long);  // NOLINT(bugprone-reserved-identifier)

extern "C" unsigned long getauxval(unsigned long type) noexcept {
  if (type != kMarkQuestion) return __getauxval(type);
  Start();
  return control && control->marks.wanted ? reinterpret_cast<unsigned long>(Mark) : 0;
}

// It would pass base/task_filter.h as fork() does, but runs no handlers.
extern "C" pid_t _Fork() noexcept {  // NOLINT(bugprone-reserved-identifier)
  if (CountsBlocks()) Fail("_Fork starts a thread or child that cannot be counted");
  return reinterpret_cast<pid_t (*)()>(dlsym(RTLD_NEXT, __func__))();
}

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*routine)(void*), void* argument) noexcept {
  static const auto kNext = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, __func__));
  return StartInLane(routine, argument, [&](decltype(routine) run, void* page) {
    return kNext(thread, attributes, run, page);
  });
}

extern "C" int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  static const auto kNext = reinterpret_cast<decltype(&thrd_create)>(dlsym(RTLD_NEXT, __func__));
  return StartInLane(routine, argument,
                     [&](decltype(routine) run, void* page) { return kNext(thread, run, page); });
}
