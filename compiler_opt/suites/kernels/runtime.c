// All that the runtime module adds to the C library. wasm_build.py has the memory's layout.

#include <stdint.h>

#ifdef __wasm__

enum { kPage = 65536 };

// The library's own sbrk(0) is the end of memory, so the allocator would claim the program's data.
void* sbrk(intptr_t increment) {
  static uintptr_t end = PROGRAM_BASE;
  if (increment == 0) return (void*)end;
  const uintptr_t pages = increment < 0 ? -1 : __builtin_wasm_memory_grow(0, increment / kPage);
  if (pages == UINTPTR_MAX) return (void*)-1;
  end = pages * kPage + increment;
  return (void*)(pages * kPage);
}

#endif
