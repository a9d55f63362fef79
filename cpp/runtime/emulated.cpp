// Under qemu, the host cannot tell libc's ways to start a program from a raw clone, which would
// escape the count. So these announce themselves, as fork() does. See session/tasks.cpp.
#ifdef OPTBENCH_EMULATED

#include <dlfcn.h>

#include "runtime/channel.h"

using Word = intptr_t;

// Passing on a word too many is harmless.
#define ANNOUNCE(name)                                                                           \
  Word Announced_##name(Word, Word, Word, Word, Word, Word) asm(#name);                          \
  Word Announced_##name(Word a, Word b, Word c, Word d, Word e, Word f) {                        \
    if (optbench::runtime::control) ++optbench::runtime::control->expected_forks;                \
    return reinterpret_cast<decltype(&Announced_##name)>(dlsym(RTLD_NEXT, #name))(a, b, c, d, e, \
                                                                                  f);            \
  }

#pragma GCC visibility push(default)

ANNOUNCE(posix_spawn)
ANNOUNCE(posix_spawnp)
ANNOUNCE(popen)
ANNOUNCE(system)

// qemu makes a fork of it anyway, so the parent does not stand still.
extern "C" pid_t vfork() noexcept { return fork(); }

#endif
