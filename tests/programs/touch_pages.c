// touch_pages N: takes N page faults in each of the main thread, a second thread and a child.
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static long pages;

static void* Touch(void* unused) {
  const long page = sysconf(_SC_PAGESIZE);
  const long size = (pages + 1) * page;
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, size, MADV_NOHUGEPAGE);
  for (long i = 0; i < pages; ++i) ((volatile char*)memory)[i * page] = 1;
  munmap(memory, size);
  return unused;
}

int main(int argc, char** argv) {
  pages = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  Touch(NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, Touch, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    Touch(NULL);
    _exit(0);
  }
  wait(NULL);
  for (int i = 0; i < 10; ++i) usleep(1000);  // Each is a context switch.
}
