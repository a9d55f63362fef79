// Lets the processes of several variants share one CPU: by turns, or by starting together.
//
// Each has a seat, and says there how far it has come. Whoever is furthest behind may run, so one
// that is still starting holds the others back, and one that skips a case loses nothing.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "pmu/sibling.h"

namespace optbench::protocol {

struct Rota {
  static constexpr uint64_t kGone = -1;
  static constexpr int kMostSeats = 256;

  void MoveTo(int seat, uint64_t place) {
    places[seat] = place;
    const int next = Next();
    ++calls[next];
    if (next != seat) syscall(SYS_futex, &calls[next], FUTEX_WAKE, 1);
  }

  // `probes` says that the caller is on the shared CPU, and is about to be timed.
  void Wait(int seat, bool probes) {
    for (uint32_t seen = calls[seat]; Next() != seat; seen = calls[seat]) {
      syscall(SYS_futex, &calls[seat], FUTEX_WAIT, seen, nullptr);
    }
    if (seat != 0 || !probes) return;  // The others follow at once.
    waits_for_calm = true;
    busy_rounds += calm.IsBusy(calm.Wait(patient, CoreProbe::Take));
    ++rounds;
    waits_for_calm = false;
  }

  // Returns once every seat has come here, and those before this one have moved on.
  void Meet(int seat, bool probes) {
    MoveTo(seat, places[seat] + 1);
    Wait(seat, probes);
  }

  // The kernel then switches between them every few milliseconds.
  void StartTogether(int seat, bool probes) {
    Meet(seat, probes);
    MoveTo(seat, places[seat] + 1);
  }

  int Next() const { return std::min_element(places, places + seats) - places; }
  bool MayRun(int seat) const { return Next() == seat && !waits_for_calm; }

  int seats, rounds, busy_rounds;
  bool patient;
  CalmWatch calm;
  std::atomic<bool> waits_for_calm;
  std::atomic<bool> closed;  // The host has given up.
  std::atomic<uint64_t> places[kMostSeats];
  std::atomic<uint32_t> calls[kMostSeats];
};

}  // namespace optbench::protocol
