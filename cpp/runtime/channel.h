// The runtime's side of protocol.h.
#pragma once

#include <pthread.h>

#include "base/waiting.h"
#include "runtime/protocol.h"

namespace optbench::runtime {

extern constinit protocol::Control* control;

// False if this process is not being measured.
bool Connect();
bool IsPrimary();
Fd OpenMemory();

void Tell(protocol::Message message);
// Waits until the host has dealt with the message.
int64_t Ask(const protocol::Message& message);

// Ends the process, and makes the host throw away what it measured.
[[noreturn]] void Fail(const char* what, int error = 0);

// The absolute path of a module, from the name that the loader has for it. Empty if it has no file.
void ModulePath(const char* name, std::span<char> path);

class Lock {
 public:
  explicit Lock(pthread_mutex_t& mutex) : mutex_(mutex) { pthread_mutex_lock(&mutex_); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t& mutex_;
};

}  // namespace optbench::runtime
