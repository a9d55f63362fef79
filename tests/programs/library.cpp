#include "work.h"

thread_local long calls = 0;

extern "C" long WorkInLibrary(long rounds) {
  Work(rounds);
  return ++calls;
}
