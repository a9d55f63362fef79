// A block is counted whole, even if an instruction in it faults and the program's handler goes on
// somewhere else. This counts such faults, so that the host can tell whether they matter.
#include <ucontext.h>

#include <csignal>

#include "runtime/channel.h"
#include "runtime/region.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): it is glibc's other name for sigaction.
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*) noexcept;

namespace optbench::runtime {
namespace {

struct sigaction actions[NSIG];  // As the program gave them.

auto PlaceOf(void* context) {
#ifdef __x86_64__
  return static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
#else
  return static_cast<ucontext_t*>(context)->uc_mcontext.pc;
#endif
}

void Handle(int number, siginfo_t* info, void* context) {
  const bool counts = info->si_code > 0 && (control->whole_process || InRegion());
  const auto place = PlaceOf(context);
  control->blocks_left += counts;
  actions[number].sa_sigaction(number, info, context);  // A handler may ignore the last two.
  control->blocks_left -= counts && PlaceOf(context) == place;
}

// Puts Handle in front of the handler that was just set. Gives the program's own for `old`.
sighandler_t Watch(int number, sighandler_t old) {
  const bool faults = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
  if (!faults || !control || !control->count_blocks) return old;
  struct sigaction now, ours;
  ours.sa_sigaction = Handle;
  if (old == ours.sa_handler) old = actions[number].sa_handler;
  __sigaction(number, nullptr, &now);
  if (now.sa_handler == SIG_DFL || now.sa_handler == SIG_IGN || now.sa_sigaction == Handle)
    return old;
  actions[number] = now;
  now.sa_sigaction = Handle;
  now.sa_flags |= SA_SIGINFO;
  __sigaction(number, &now, nullptr);
  return old;
}

}  // namespace
}  // namespace optbench::runtime

using optbench::runtime::Watch;

#pragma GCC visibility push(default)

extern "C" int sigaction(int number, const struct sigaction* action,
                         struct sigaction* old) noexcept {
  struct sigaction before;
  if (__sigaction(number, action, &before) != 0) return -1;
  const sighandler_t handler = before.sa_handler;
  const bool took_info = optbench::runtime::actions[number].sa_flags & SA_SIGINFO;
  before.sa_handler = Watch(number, handler);
  if (before.sa_handler != handler && !took_info) before.sa_flags &= ~SA_SIGINFO;
  if (old) *old = before;
  return 0;
}

extern "C" sighandler_t signal(int number, sighandler_t handler) noexcept {
  return Watch(number, ssignal(number, handler));
}

// Strict C has this for signal(). NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return Watch(number, sysv_signal(number, handler));
}
