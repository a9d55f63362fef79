// escapes MODE ROUNDS: does known work in a task that optbench's runtime may not see start.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static long rounds;
static sem_t done;
static char stack[1 << 16];

static int Work(void* unused) {
  for (volatile long i = 0; i < rounds; ++i) {
  }
  return unused != NULL;
}

static void OnTimer(union sigval value) {
  Work(value.sival_ptr);
  sem_post(&done);
}

static void InChild(const char* mode, char** again) {
  char* nothing[] = {NULL};
  if (!strcmp(mode, "namespace") && unshare(CLONE_NEWUSER)) _exit(77);
  if (!strcmp(mode, "user") && setuid(65534)) _exit(77);
  execve("/proc/self/exe", again, strcmp(mode, "environment") ? environ : nothing);
  _exit(77);
}

int main(int count, char** words) {
  const char* mode = words[1];
  char* again[] = {words[0], "plain", words[count - 1], NULL};
  rounds = strtol(again[2], NULL, 10);
  if (!strcmp(mode, "plain")) return Work(NULL);
  if (!strcmp(mode, "system")) return system(words[2]);  // NOLINT(*-command-processor)
  if (!strcmp(mode, "c11")) {
    thrd_t threads[2];
    for (int i = 0; i < 2; ++i) (void)thrd_create(&threads[i], Work, NULL);
    for (int i = 0; i < 2; ++i) (void)thrd_join(threads[i], NULL);
  } else if (!strcmp(mode, "timer")) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = OnTimer};
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    sem_wait(&done);
  } else if (!strcmp(mode, "clone")) {
    clone(Work, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
  } else if (!strcmp(mode, "syscall")) {
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) _exit(Work(NULL));
  } else if (!strcmp(mode, "_Fork")) {
    if (_Fork() == 0) _exit(Work(NULL));
  } else if (!strcmp(mode, "spawn")) {
    pid_t child;
    posix_spawn(&child, "/proc/self/exe", NULL, NULL, again, environ);
  } else if (!strcmp(mode, "shell")) {  // It has no runtime and forks, but has no counters either.
    // Its children's signals arrive while it forks the next.
    const char* line = "env -i /bin/sh -ec 'for i in $(seq 100); do : | : | : | :; done'";
    return system(line) || Work(NULL);  // NOLINT(*-command-processor)
  } else if (!strcmp(mode, "orphan") || !strcmp(mode, "daemon")) {
    if (fork()) return 0;
    usleep(100000);
    return !strcmp(mode, "orphan") ? Work(NULL) : pause();
  } else if (fork() == 0) {
    InChild(mode, again);
  }
  int status = 0;
  wait(&status);
  return WEXITSTATUS(status);
}
