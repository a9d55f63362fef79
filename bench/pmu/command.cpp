// command [STEP...]: does each step in turn.
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "work.h"

namespace {

// As another profiler would. The kernel lets a group take turns with ours, unless it is pinned.
void TakeThePmu(bool pinned) {
  long leader = -1;
  for (int i = 0; i < 6; ++i) {
    perf_event_attr event{};
    event.size = sizeof event;
    event.config = PERF_COUNT_HW_INSTRUCTIONS;
    event.pinned = pinned && i == 0;
    const long opened = syscall(SYS_perf_event_open, &event, pinned ? -1 : 0, 0, leader, 0);
    if (opened < 0) std::abort();
    if (i == 0) leader = opened;
  }
}

}  // namespace

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string_view step = argv[i];
    if (step == "work") Work();
    if (step == "update") Update();
    if (step == "thread") WorkInThread();
    if (step == "child") WorkInChild();
    if (step == "share") TakeThePmu(false);
    if (step == "hold") {
      TakeThePmu(true);
      std::fclose(stdout);
      std::getchar();
    }
  }
}
