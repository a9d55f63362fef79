// optbench-callgrind OPTIONS... PROGRAM ARGUMENTS...
//
// Starts $VALGRIND_LIB/callgrind, in place of Valgrind's own launcher. Valgrind comes back here
// whenever the program executes another.
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "base/fd.h"

namespace optbench {
namespace {

constexpr char kOutput[] = "--callgrind-out-file=";
constexpr char kSection[] = "\0.debug_abbrev";

// Callgrind needs symbols, but no DWARF. Before 3.20 it gives up on clang's, reading libc's is most
// of its start, and no option turns that off. It leaves DWARF alone if one section is missing, so a
// copy in memory gets another name to look for. Returns only if that is not possible.
void RunWithoutDwarf(const char* tool, char** argv) {
  const Fd original(open(tool, O_RDONLY | O_CLOEXEC)), copy(memfd_create("callgrind", MFD_CLOEXEC));
  struct stat status{};
  if (fstat(original.get(), &status) != 0) return;
  void* bytes =
      mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, original.get(), 0);
  if (bytes == MAP_FAILED) return;
  if (void* name = memmem(bytes, status.st_size, kSection, sizeof kSection)) {
    static_cast<char*>(name)[1] = '_';
    if (write(copy.get(), bytes, status.st_size) == status.st_size) {
      fexecve(copy.get(), argv, environ);
    }
  }
}

int Launch(char** argv) {
  const char* folder = std::getenv("VALGRIND_LIB");
  char link[PATH_MAX], tool[PATH_MAX] = "", output[PATH_MAX];
  std::snprintf(link, sizeof link, "%s/callgrind", folder ? folder : "");
  if (argv[1] && std::strncmp(argv[1], kOutput, sizeof kOutput - 1) == 0 &&
      readlink(link, tool, sizeof tool - 1) > 0) {
    // A process keeps its id when it executes a program, whose dumps would replace the earlier
    // ones.
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    std::snprintf(output, sizeof output, "%s%s/%%p-%lld", kOutput, folder,
                  now.tv_sec * 1'000'000'000LL + now.tv_nsec);
    argv[1] = output;
    setenv("VALGRIND_LAUNCHER", reinterpret_cast<char*>(getauxval(AT_EXECFN)), 1);
    RunWithoutDwarf(tool, argv);
    execv(tool, argv);
  }
  std::perror("Cannot start Callgrind");
  return 126;
}

}  // namespace
}  // namespace optbench

int main(int, char** argv) { return optbench::Launch(argv); }
