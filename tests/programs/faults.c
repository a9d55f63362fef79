// Faults as often as its second argument says, with 100 more instructions in the same block.
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

static sigjmp_buf back;
static int* page;

static void leave(int number) { siglongjmp(back, number); }

static void repair(int number, siginfo_t* info, void* context) {
  (void)number, (void)context;
  mprotect(info->si_addr, 1, PROT_READ);
}

int main(int count, char** words) {
  (void)count;
  page = mmap(0, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, leave);
  struct sigaction old, action = {.sa_sigaction = repair, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, words[1][0] == 'r' ? &action : 0, &old);
  if (old.sa_handler != leave || old.sa_flags & SA_SIGINFO) return 1;
  for (volatile long left = strtol(words[2], 0, 10); left; --left) {
    mprotect(page, 1, PROT_NONE);
    if (!sigsetjmp(back, 1)) __asm__ volatile("cmpl $0, %0\n.rept 100\ncmc\n.endr" ::"m"(*page));
  }
  for (volatile int work = 0; work < 1000000; ++work) continue;
}
