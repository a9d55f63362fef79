// everywhere MODE ROUNDS [LIBRARY]: does known work in ways that are hard to count.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "work.h"

namespace {

long rounds = 0;
std::jmp_buf back;

[[gnu::noinline]] void Leave(bool by_exception) {
  Work(rounds);
  if (by_exception) throw 1;
  std::longjmp(back, 1);
}

struct AtThreadEnd {
  ~AtThreadEnd() { Work(rounds); }
};

void InThreads(void (*work)()) {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
}

void InLibrary(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (!library) std::abort();
  reinterpret_cast<long (*)(long)>(dlsym(library, "WorkInLibrary"))(rounds);
  dlclose(library);
}

}  // namespace

int main(int, char** argv) {
  const std::string mode = argv[1];
  rounds = std::strtol(argv[2], nullptr, 10);
  if (mode == "plain") Work(rounds);
  if (mode == "threads") InThreads([] { Work(rounds); });
  if (mode == "destructors") InThreads([] { thread_local const AtThreadEnd kEnd; });
  if (mode == "fork" || mode == "exec") {
    if (fork() == 0 && mode == "exec") execl(argv[0], argv[0], "plain", argv[2], nullptr);
    Work(rounds);
    wait(nullptr);
    _exit(0);
  }
  if (mode == "signal") {
    std::signal(SIGUSR1, [](int) { Work(rounds); });
    std::raise(SIGUSR1);
  }
  if ((mode == "longjmp" || mode == "throw") && setjmp(back) == 0) {
    try {
      Leave(mode == "throw");
      Work(rounds);  // Never reached, and so never counted.
    } catch (int) {
      return 0;
    }
  }
  if (mode == "dlopen") {
    InLibrary(argv[3]);
    std::thread(InLibrary, argv[3]).join();
  }
  return 0;
}
