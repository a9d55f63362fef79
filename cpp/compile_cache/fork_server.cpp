// Preloaded into clang, this stops it just before main, and runs main in a fork for each command.
// It brings no C++ library, since clang may have another.
#include "compile_cache/fork_server.h"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/fd.h"

namespace optbench {
namespace {

using Main = int (*)(int, char**, char**);
Main real_main;

void Receive(int channel, void* into, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        Retry([&] { return read(channel, static_cast<char*>(into) + done, size - done); });
    if (count <= 0) _exit(0);
    done += count;
  }
}

int RunCommand(char* words, size_t size) {
  const int count = std::count(words, words + size, '\0');
  static auto** const argv = static_cast<char**>(calloc(count + 1, sizeof(char*)));
  for (int i = 0; i < count; ++i, words += strlen(words) + 1) argv[i] = words;
  return real_main(count, argv, environ);
}

int Serve(int argc, char** argv, char** environment) {
  const char* descriptor = getenv(kForkServerVariable);
  if (!descriptor) return real_main(argc, argv, environment);  // A program that clang started.
  const int channel = strtol(descriptor, nullptr, 10);
  unsetenv(kForkServerVariable);
  for (int status = 0;;) {
    send(channel, &status, sizeof status, MSG_NOSIGNAL);
    size_t size = 0;
    Receive(channel, &size, sizeof size);
    char* words = static_cast<char*>(malloc(size));
    Receive(channel, words, size);
    const pid_t child = fork();
    if (child == 0) {
      close(channel);
      return RunCommand(words, size);
    }
    if (child == -1 || Retry([&] { return waitpid(child, &status, 0); }) == -1) _exit(1);
    free(words);
  }
}

}  // namespace
}  // namespace optbench

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's way into main.
extern "C" [[gnu::visibility("default")]] int __libc_start_main(optbench::Main main, int argc,
                                                                char** argv, void* init, void* fini,
                                                                void* loader_fini,
                                                                void* stack_end) {
  optbench::real_main = main;
  const auto next = reinterpret_cast<decltype(&__libc_start_main)>(dlsym(RTLD_NEXT, __func__));
  return next(optbench::Serve, argc, argv, init, fini, loader_fini, stack_end);
}
