#include "pmu/sibling.h"

#include <thread>

#include "pmu/events.h"

namespace optbench {

bool SiblingIsBusy(const std::vector<int>& cpus) {
  bool busy = false;
  std::thread([&] {  // So that the caller keeps its own affinity.
    RestrictToCpus(0, cpus);
    busy = CoreProbe::Take().busy() && CoreProbe::Take().busy();
  })
      .join();
  return busy;
}

}  // namespace optbench
