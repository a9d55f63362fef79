// sandbox RULES COMMAND...: runs the command with some system calls refused, as containers do.
//
// Each letter of RULES takes one thing away: `a` fixed addresses, as Docker does; `l` the system
// call seccomp and so its listener, as gVisor does; `p` ptrace.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int Refuse(unsigned call, unsigned error) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int count, char** words) {
  if (count < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return 99;
  if (strchr(words[1], 'a') && Refuse(SYS_personality, EPERM)) return 99;
  if (strchr(words[1], 'l') && Refuse(SYS_seccomp, EINVAL)) return 99;
  if (strchr(words[1], 'p') && Refuse(SYS_ptrace, EPERM)) return 99;
  execvp(words[2], words + 2);
  return 127;
}
