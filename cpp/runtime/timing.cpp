#include "runtime/timing.h"

#include <sys/mman.h>

#include "base/waiting.h"
#include "runtime/channel.h"
#include "runtime/rota.h"

namespace optbench::runtime {
namespace {

using protocol::Rota;

thread_local Moment latest;

// Nothing unless other variants share the CPU.
Rota* SharedRota() {
  static Rota* rota = nullptr;
  if (!*control->rota_path || !IsPrimary()) return nullptr;
  if (!rota) {
    const Fd file(open(control->rota_path, O_RDWR | O_CLOEXEC));
    rota = static_cast<Rota*>(
        mmap(nullptr, sizeof *rota, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
    if (rota == MAP_FAILED) Fail("cannot reach optbench", errno);
  }
  return rota;
}

}  // namespace

void StartTogether() {
  if (Rota* rota = SharedRota()) rota->StartTogether(control->seat, true);
}

void EndTogether() {
  if (Rota* rota = SharedRota()) rota->Meet(control->seat, false);
}

void TakeTurn(int slice) {
  if (Rota* rota = SharedRota()) {
    rota->MoveTo(control->seat, control->place + slice);
    rota->Wait(control->seat, true);
  }
}

void WatchForWaits() {
  if (control->has_one_cpu) latest = Moment::Take(latest);
}

int64_t Waited() {
  if (!control->has_one_cpu) return 0;
  const Moment start = std::exchange(latest, Moment::Take(latest));
  return latest.WaitedSince(start);
}

}  // namespace optbench::runtime
