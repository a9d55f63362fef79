// relatives MODE: does 100,000 stores, and then has another process or program do as many.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sink;

static void Work(void) {
  for (long i = 0; i < 100000; ++i) sink = i;
}

int main(int count, char** words) {
  char* again[] = {words[0], NULL};
  char* empty[] = {NULL};
  const char* mode = count > 1 ? words[1] : "";
  pid_t child = -1;
  Work();
  if (!strcmp(mode, "exec")) execve(words[0], again, empty);
  if (!strcmp(mode, "raw_exec")) syscall(SYS_execve, words[0], again, empty);
  if (!strcmp(mode, "spawn")) posix_spawn(&child, words[0], NULL, NULL, again, empty);
  if (!strcmp(mode, "fork") || !strcmp(mode, "killed")) child = fork();
  if (!strcmp(mode, "raw_fork")) child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (child == 0) Work();
  if (!strcmp(mode, "killed")) child ? kill(child, SIGKILL) : pause();
#ifdef __x86_64__
  if (!strcmp(mode, "avx512")) __asm__ volatile("vpxord %zmm0, %zmm0, %zmm0");
#endif
  wait(NULL);
  return 0;
}
