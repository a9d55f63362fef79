#include "binary/chance.h"

#include <unordered_map>

#include "binary/table_format.h"

namespace optbench {
namespace {

constexpr const char* kTimesOfDay[] = {
    "time",
    "ftime",
    "gettimeofday",
    "clock_gettime",
    "timespec_get",
    "_ZNSt6chrono3_V212system_clock3nowEv",
    "_ZNSt3__16chrono12system_clock3nowEv",
    "popen",  // Another program, such as `date`, may read it.
};

constexpr const char* kClocks[] = {
    "clock",
    "times",
    "getrusage",
    "alarm",
    "setitimer",
    "timer_settime",
    "timerfd_settime",
    "_ZNSt6chrono3_V212steady_clock3nowEv",
    "_ZNSt3__16chrono12steady_clock3nowEv",
    // One thread may sleep, and then stop the others.
    "sleep",
    "usleep",
    "nanosleep",
    "clock_nanosleep",
    "_ZNSt3__111this_thread9sleep_forERKNS_6chrono8durationIxNS_5ratioILl1ELl1000000000EEEEE",
};

constexpr const char* kOthers[] = {
    // Random numbers and names.
    "getrandom",
    "getentropy",
    "arc4random",
    "arc4random_buf",
    "arc4random_uniform",
    "mkstemp",
    "mkstemp64",
    "mkstemps",
    "mkostemp",
    "mkdtemp",
    "tmpnam",
    "_ZNSt13random_device9_M_getvalEv",
    "_ZNSt3__113random_deviceclEv",
    // The state of the machine.
    "getpid",
    "getppid",
    "gettid",
    "sched_getcpu",
    "sysinfo",
    "getloadavg",
    "socket",
    "syscall",
    // Work side by side.
    "fork",
    "pthread_create",
    "thrd_create",
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE",
};

}  // namespace

Chance ChanceOfCalling(uint64_t name) {
  static const auto kByName = [] {
    std::unordered_map<uint64_t, Chance> all;
    for (const char* symbol : kTimesOfDay) all[table::NameHash(symbol)] = Chance::kEachSecond;
    for (const char* symbol : kClocks) all[table::NameHash(symbol)] = Chance::kClock;
    for (const char* symbol : kOthers) all[table::NameHash(symbol)] = Chance::kEachRun;
    return all;
  }();
  const auto found = kByName.find(name);
  return found == kByName.end() ? Chance::kNone : found->second;
}

}  // namespace optbench
