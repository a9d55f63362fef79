// Stands in front of the functions through which LLVM sees the system.
#include "compile_cache/watcher.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace optbench {
namespace {

char* Variable(const char* name) {
  const size_t size = strlen(name);
  for (char** entry = environ; entry && *entry; ++entry) {
    if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=') return *entry + size + 1;
  }
  return nullptr;
}

void Note(Access access, const char* name) {
  const char* descriptor = Variable(kWatchVariable);
  if (!descriptor) return;
  const int callers_errno = errno;
  const iovec parts[] = {{&access, 1}, {const_cast<char*>(name), strlen(name) + 1}};
  // With a note lost, the cache could give a stale object.
  if (writev(strtol(descriptor, nullptr, 10), parts, 2) == -1) _exit(1);
  errno = callers_errno;
}

// Passes on the result of a call that fails with -1.
int Noted(int result, Access access, const char* path) {
  const bool missed = result == -1 && (errno == ENOENT || errno == ENOTDIR);
  Note(result != -1 ? access : missed ? Access::kMissed : Access::kLookedAt, path);
  return result;
}

int Open(const char* path, int flags, mode_t mode) {
  const Access access = (flags & O_ACCMODE) == O_RDONLY ? Access::kRead : Access::kWritten;
  return Noted(openat(AT_FDCWD, path, flags, mode), access, path);
}

int Stat(const char* path, struct stat* status, int flags) {
  return Noted(fstatat(AT_FDCWD, path, status, flags), Access::kLookedAt, path);
}

DIR* OpenFolder(const char* path) {
  const int folder = openat(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return Noted(folder, Access::kListed, path) == -1 ? nullptr : fdopendir(folder);
}

FILE* OpenStream(const char* path, const char* mode) {
  FILE* file = reinterpret_cast<decltype(&fopen)>(dlsym(RTLD_NEXT, "fopen"))(path, mode);
  Noted(file ? 0 : -1, strpbrk(mode, "wa+") ? Access::kWritten : Access::kRead, path);
  return file;
}

void* AskClock(const char* function, const void* time, void* into) {
  Note(Access::kClock, "");
  return reinterpret_cast<void* (*)(const void*, void*)>(dlsym(RTLD_NEXT, function))(time, into);
}

[[gnu::constructor]] void NoteProgram() {
  char path[PATH_MAX] = {};
  Note(Access::kStarted, readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? path : "");
}

}  // namespace

// By label, because the C library's headers redirect some of these names.
#define REPLACE(name, parameters, ...)                                                            \
  [[gnu::visibility("default")]] auto Watched##name parameters->decltype(__VA_ARGS__) asm(#name); \
  auto Watched##name parameters->decltype(__VA_ARGS__) { return __VA_ARGS__; }

// NOLINTBEGIN(bugprone-reserved-identifier): a clang built for an older glibc calls __xstat.
using Path = const char*;
REPLACE(open, (Path path, int flags, mode_t mode), Open(path, flags, mode))
REPLACE(open64, (Path path, int flags, mode_t mode), Open(path, flags, mode))
REPLACE(__open_2, (Path path, int flags), Open(path, flags, 0))
REPLACE(__open64_2, (Path path, int flags), Open(path, flags, 0))
REPLACE(fopen, (Path path, const char* mode), OpenStream(path, mode))
REPLACE(fopen64, (Path path, const char* mode), OpenStream(path, mode))
REPLACE(stat, (Path path, struct stat* into), Stat(path, into, 0))
REPLACE(stat64, (Path path, struct stat* into), Stat(path, into, 0))
REPLACE(__xstat, (int, Path path, struct stat* into), Stat(path, into, 0))
REPLACE(__xstat64, (int, Path path, struct stat* into), Stat(path, into, 0))
REPLACE(lstat, (Path path, struct stat* into), Stat(path, into, AT_SYMLINK_NOFOLLOW))
REPLACE(lstat64, (Path path, struct stat* into), Stat(path, into, AT_SYMLINK_NOFOLLOW))
REPLACE(access, (Path path, int mode),
        Noted(faccessat(AT_FDCWD, path, mode, 0), Access::kLookedAt, path))
REPLACE(opendir, (Path path), OpenFolder(path))
REPLACE(rename, (Path from, Path to),
        Noted(renameat(AT_FDCWD, from, AT_FDCWD, to), Access::kWritten, to))
REPLACE(getenv, (const char* name), (Note(Access::kVariable, name), Variable(name)))
REPLACE(localtime, (const void* time), AskClock("localtime", time, nullptr))
REPLACE(localtime_r, (const void* time, void* into), AskClock("localtime_r", time, into))
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace optbench
