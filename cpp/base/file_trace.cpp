#include "base/file_trace.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "base/guard.h"
#include "base/task_filter.h"

namespace optbench {
namespace {

using enum FileTrace::Use;

#ifdef __x86_64__
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif
constexpr int kNone = -1;
constexpr size_t kLongestNote = 2 * PATH_MAX + 128;

// The numbers after `use` are positions among the arguments. A call with two paths has two rows.
struct Call {
  uint32_t number;
  FileTrace::Use use;
  int path = kNone, folder = kNone, flags = kNone;
};

constexpr Call kCalls[] = {
    {SYS_openat, kReads, 1, 0, 2},
    {SYS_newfstatat, kLooks, 1, 0},
    {SYS_statx, kLooks, 1, 0},
    {SYS_faccessat, kLooks, 1, 0},
    {SYS_faccessat2, kLooks, 1, 0},
    {SYS_readlinkat, kLooks, 1, 0},
    {SYS_chdir, kLooks, 0},
    {SYS_execve, kRuns, 0},
    {SYS_execveat, kRuns, 1, 0},
    {SYS_mkdirat, kCreates, 1, 0},
    {SYS_mknodat, kCreates, 1, 0},
    {SYS_symlinkat, kCreates, 2, 1},
    {SYS_linkat, kReads, 1, 0},
    {SYS_linkat, kTouches, 1, 0},
    {SYS_linkat, kCreates, 3, 2},
    {SYS_renameat, kModifies, 1, 0},
    {SYS_renameat, kOverwrites, 3, 2},
    {SYS_renameat2, kModifies, 1, 0},
    {SYS_renameat2, kModifies, 3, 2},
    {SYS_unlinkat, kOverwrites, 1, 0},
    {SYS_truncate, kModifies, 0},
    {SYS_utimensat, kTouches, 1, 0},
    {SYS_fchmodat, kTouches, 1, 0},
#ifdef SYS_open
    {SYS_open, kReads, 0, kNone, 1},
    {SYS_creat, kOverwrites, 0},
    {SYS_stat, kLooks, 0},
    {SYS_lstat, kLooks, 0},
    {SYS_access, kLooks, 0},
    {SYS_readlink, kLooks, 0},
    {SYS_mkdir, kCreates, 0},
    {SYS_mknod, kCreates, 0},
    {SYS_symlink, kCreates, 1},
    {SYS_link, kReads, 0},
    {SYS_link, kTouches, 0},
    {SYS_link, kCreates, 1},
    {SYS_chmod, kTouches, 0},
    {SYS_rename, kModifies, 0},
    {SYS_rename, kOverwrites, 1},
    {SYS_unlink, kOverwrites, 0},
    {SYS_rmdir, kOverwrites, 0},
#endif
    {SYS_getcwd, kAsksItsPlace},
    {SYS_ptrace, kTraces},
    // Other ways to an input, or to another meaning of a path.
    {SYS_socket, kUnknown},
    {SYS_connect, kUnknown},
    {SYS_bind, kUnknown},
    {SYS_openat2, kUnknown},
    {SYS_open_by_handle_at, kUnknown},
    {SYS_io_uring_setup, kUnknown},
    {SYS_shmget, kUnknown},
    {SYS_shmat, kUnknown},
    {SYS_msgget, kUnknown},
    {SYS_semget, kUnknown},
    {SYS_mq_open, kUnknown},
    {SYS_chroot, kUnknown},
    {SYS_mount, kUnknown},
    {SYS_setns, kUnknown},
};

FileTrace::Use UseOfOpen(uint64_t flags) {
  if ((flags & O_PATH) || (flags & O_TMPFILE) == O_TMPFILE) return kLooks;
  if ((flags & O_CREAT) && (flags & O_EXCL)) return kCreates;
  if (flags & O_TRUNC) return kOverwrites;
  if ((flags & O_ACCMODE) == O_WRONLY && (flags & O_APPEND)) return kAppends;
  return (flags & O_ACCMODE) == O_RDONLY && !(flags & O_CREAT) ? kReads : kModifies;
}

// False if the task does not let us. The read stops early at the end of its memory.
bool ReadText(pid_t task, uint64_t address, char (&text)[PATH_MAX]) {
  std::snprintf(text, sizeof text, "/proc/%d/mem", task);
  const Fd memory(open(text, O_RDONLY));
  const ssize_t size = pread(memory.get(), text, sizeof text - 1, static_cast<off_t>(address));
  text[size < 0 ? 0 : size] = '\0';
  return size > 0 || !address;
}

bool ReadLink(const char* link, char (&target)[PATH_MAX]) {
  const ssize_t size = readlink(link, target, sizeof target - 1);
  target[size < 0 ? 0 : size] = '\0';
  return *target == '/';
}

}  // namespace

bool FilterFiles(bool without_rings) {
  constexpr size_t kCount = std::size(kCalls);
  constexpr sock_filter kAllow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
  constexpr sock_filter kStop = BPF_STMT(BPF_RET, SECCOMP_RET_TRACE);
  constexpr sock_filter kDeny = BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS);
  constexpr size_t kStart = 14;
  sock_filter steps[kStart + kCount + 2] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, kArchitecture, 1, 0),
      kStop,
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_io_uring_setup, 0, 1),
      without_rings ? kDeny : kStop,
      // This is libc's fstat(), which names no file.
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_newfstatat, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[3])),
      BPF_JUMP(BPF_JMP | BPF_JEQ, AT_EMPTY_PATH, kCount + 5, 0),
      kStop,
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, static_cast<uint32_t>(kUntraced), kCount + 1, 0),
      kStop,
  };
  for (size_t i = 0; i < kCount; ++i) {
    steps[kStart + i] =
        BPF_JUMP(BPF_JMP | BPF_JEQ, kCalls[i].number, static_cast<uint8_t>(kCount - i), 0);
  }
  steps[kStart + kCount] = kAllow;
  steps[kStart + kCount + 1] = kStop;
  return InstallFilter({std::size(steps), steps}, 0) == 0;
}

FileTrace::FileTrace(const char* notes, long options) {
  if (options & guard::kBuilds) {
    steps_.emplace(notes, options & guard::kHasSteps);
  } else {
    notes_ = Fd(open(notes, O_WRONLY | O_APPEND | O_CLOEXEC));
  }
}

void FileTrace::Begin(pid_t command) {
  if (steps_) steps_->Adopt(command, 0);
}

bool FileTrace::Attach(pid_t command) {
  constexpr long kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                            PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL;
  return ptrace(PTRACE_SEIZE, command, 0L, kOptions) == 0;
}

void FileTrace::Resume(pid_t task, int status) {
  if (steps_ && !steps_->Knows(task)) {
    early_[task] = status;
    return;
  }
  const int event = status >> 16;
  const long signal = WSTOPSIG(status);
  if (event == PTRACE_EVENT_SECCOMP) NoteCall(task);
  if (event == PTRACE_EVENT_EXEC) {  // The kernel opens a script's interpreter by itself.
    char link[32], program[PATH_MAX];
    std::snprintf(link, sizeof link, "/proc/%d/exe", task);
    Note(task, ReadLink(link, program) ? kReads : kUnknown, program);
  }
  if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE) Adopt(task);
  const bool stays_stopped = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
  ptrace(stays_stopped ? PTRACE_LISTEN : PTRACE_CONT, task, 0L, event ? 0 : signal);
}

void FileTrace::Adopt(pid_t parent) {
  unsigned long message = 0;
  if (!steps_ || ptrace(PTRACE_GETEVENTMSG, parent, 0L, &message) != 0) return;
  const auto child = static_cast<pid_t>(message);
  steps_->Adopt(child, parent);
  if (const auto stop = early_.extract(child)) Resume(child, stop.mapped());
}

void FileTrace::Ended(pid_t task, int status, long kibibytes) {
  if (steps_) return steps_->End(task, status == 0);
  if (kibibytes <= most_memory_) return;
  most_memory_ = kibibytes;
  Note(task, kMemory, std::to_string(kibibytes).c_str());
}

void FileTrace::Finish() {
  if (steps_) steps_->EndAll();
}

void FileTrace::Note(pid_t task, Use use, const char* path) {
  if (steps_ ? !steps_->IsNews(task, use, path) : !notes_ || room_ < 0) return;
  if (!steps_ && room_-- == 0) use = kUnknown;
  char note[kLongestNote];
  struct stat file{};
  const int size =
      stat(path, &file) != 0
          ? std::snprintf(note, sizeof note, "%c- %s", use, path)
          : std::snprintf(note, sizeof note, "%c%lu:%ld:%ld%09ld %s", use, file.st_ino,
                          file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec, path);
  if (steps_) return steps_->Add(task, {note, static_cast<size_t>(size) + 1});
  // The notes are in memory. If that runs out, no count may be taken without them.
  if (write(notes_.get(), note, size + 1) != size + 1) _exit(1);
}

void FileTrace::NoteCall(pid_t task) {
  if (steps_ || !std::exchange(has_started_, true)) Note(task, kStarted);
  __ptrace_syscall_info info{};
  if (ptrace(PTRACE_GET_SYSCALL_INFO, task, sizeof info, &info) < 0) {
    if (errno != ESRCH) Note(task, kUnknown);
    return;
  }
  if (info.arch != kArchitecture) return Note(task, kUnknown);
  const uint64_t* arguments = info.seccomp.args;
  char name[PATH_MAX];
  // libc looks for the socket of nscd, which is harmless if it is not there.
  if (info.seccomp.nr == SYS_socket && arguments[0] == AF_UNIX &&
      (arguments[1] & 0xf) == SOCK_STREAM) {
    return;
  }
  if (info.seccomp.nr == SYS_connect) {
    const uint64_t path = arguments[1] + offsetof(sockaddr_un, sun_path);
    if (ReadText(task, path, name) && *name == '/') return Note(task, kReads, name);
    if (ReadText(task, path + 1, name)) return Note(task, kConnects, name);
  }
  for (const Call& call : kCalls) {
    if (call.number != info.seccomp.nr) continue;
    if (call.path == kNone) return Note(task, call.use);
    if (!ReadText(task, arguments[call.path], name)) return Note(task, kUnknown);
    const Use use = call.flags == kNone ? call.use : UseOfOpen(arguments[call.flags]);
    const int folder = call.folder == kNone ? AT_FDCWD : static_cast<int>(arguments[call.folder]);
    if (use == kLooks && call.flags == kNone && std::string_view(name) == "/proc/self/exe") {
      Note(task, kAsksItsPlace);
    }
    if (steps_ && use == kRuns) steps_->Runs(task, name);
    if (*name) NotePath(use, task, folder, name);
  }
}

void FileTrace::NotePath(Use use, pid_t task, int folder, const char* name) {
  char link[64], start[PATH_MAX] = "", path[2 * PATH_MAX], real[PATH_MAX];
  if (*name != '/') {
    std::snprintf(link, sizeof link, folder == AT_FDCWD ? "/proc/%d/cwd" : "/proc/%d/fd/%d", task,
                  folder);
    if (!ReadLink(link, start)) return Note(task, kUnknown);
  }
  std::snprintf(path, sizeof path, "%s%s%s", start, *start ? "/" : "", name);
  // The links there would lead to our own files.
  const std::string_view text = path;
  const bool special = text.starts_with("/proc/") || text.starts_with("/dev/");
  // Of what a build only reads, the spelling that it used is enough.
  const bool only_reads = steps_ && (use == kReads || use == kLooks || use == kRuns);
  if (!special && !only_reads && realpath(path, real) && text != real) {
    Note(task, use == kRuns ? kReads : use, real);
  }
  Note(task, use, path);
}

}  // namespace optbench
