// Counts the calls of malloc and its family, which operator new goes through too. Linked with the
// runtime, this is optbench-allocations.so, which is preloaded only when they are asked for.
#include <dlfcn.h>
#include <malloc.h>

#include <cstdlib>
#include <initializer_list>

#include "runtime/channel.h"
#include "runtime/region.h"

namespace optbench::runtime {
namespace {

thread_local bool* probe = nullptr;  // While Join() runs: whether its call has come here.

// Constructors of other libraries allocate before the runtime has started.
void* Counted(void* block, size_t size) {
  if (probe) {
    *probe = true;
  } else if (block && (control || Connect()) && (control->whole_process || InRegion())) {
    control->allocations.fetch_add(1, std::memory_order_relaxed);
    control->allocated_bytes.fetch_add(size, std::memory_order_relaxed);
  }
  return block;
}

// The host fails a case if a program has started that does not get this far.
[[gnu::constructor]] void Join() {
  bool came = false, all_came = true;
  probe = &came;
  for (const char* name : {"malloc", "_Znwm"}) {
    const auto allocate = reinterpret_cast<void* (*)(size_t)>(dlsym(RTLD_DEFAULT, name));
    came = !allocate;
    if (allocate) allocate(1);
    all_came &= came;
  }
  dlerror();  // The program must not find ours.
  probe = nullptr;
  if (all_came && (control || Connect())) ++control->heaps_seen;
}

template <auto& kOurs>
auto Next(const char* name) {
  static std::atomic<void*> next;
  if (!next.load(std::memory_order_relaxed)) next = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(&kOurs)>(next.load(std::memory_order_relaxed));
}

}  // namespace
}  // namespace optbench::runtime

using optbench::runtime::Counted;
using optbench::runtime::Next;

#pragma GCC visibility push(default)

extern "C" {

void* malloc(size_t size) noexcept { return Counted(Next<malloc>(__func__)(size), size); }

void* calloc(size_t count, size_t size) noexcept {
  return Counted(Next<calloc>(__func__)(count, size), count * size);
}

void* realloc(void* block, size_t size) noexcept {
  return Counted(Next<realloc>(__func__)(block, size), size);
}

void* memalign(size_t alignment, size_t size) noexcept {
  return Counted(Next<memalign>(__func__)(alignment, size), size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return Counted(Next<aligned_alloc>(__func__)(alignment, size), size);
}

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  const int error = Next<posix_memalign>(__func__)(block, alignment, size);
  if (!error) Counted(*block, size);
  return error;
}

void* valloc(size_t size) noexcept { return Counted(Next<valloc>(__func__)(size), size); }

void* pvalloc(size_t size) noexcept { return Counted(Next<pvalloc>(__func__)(size), size); }
}
