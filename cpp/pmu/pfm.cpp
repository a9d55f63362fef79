#include "pmu/pfm.h"

#include <perfmon/pfmlib_perf_event.h>

namespace optbench {
namespace {

bool Ready() {
  static const bool kReady = pfm_initialize() == PFM_SUCCESS;
  return kReady;
}

void AddNames(int index, std::vector<std::string>& names) {
  pfm_event_info_t event{};
  event.size = sizeof event;
  if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS) return;
  names.emplace_back(event.name);
  for (int i = 0; i < event.nattrs; ++i) {
    pfm_event_attr_info_t attribute{};
    attribute.size = sizeof attribute;
    if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &attribute) == PFM_SUCCESS &&
        attribute.type == PFM_ATTR_UMASK) {
      names.push_back(std::string(event.name) + ":" + attribute.name);
    }
  }
}

}  // namespace

std::optional<Event> EncodeEvent(const std::string& name) {
  perf_event_attr attribute{};
  pfm_perf_encode_arg_t request{};
  request.attr = &attribute;
  request.size = sizeof request;
  // libpfm4 would read "a,b" as "a".
  if (!Ready() || name.find(',') != std::string::npos ||
      pfm_get_os_event_encoding(name.c_str(), PFM_PLM3, PFM_OS_PERF_EVENT, &request) !=
          PFM_SUCCESS ||
      attribute.exclude_host) {
    return std::nullopt;
  }
  return Event{attribute.type,    attribute.config,        attribute.config1,
               attribute.config2, !attribute.exclude_user, !attribute.exclude_kernel};
}

std::vector<std::string> EventNames() {
  std::vector<std::string> names;
  for (int id = PFM_PMU_NONE; Ready() && id < PFM_PMU_MAX; ++id) {
    pfm_pmu_info_t pmu{};
    pmu.size = sizeof pmu;
    if (pfm_get_pmu_info(static_cast<pfm_pmu_t>(id), &pmu) != PFM_SUCCESS || !pmu.is_present)
      continue;
    for (int event = pmu.first_event; event != -1; event = pfm_get_event_next(event)) {
      AddNames(event, names);
    }
  }
  return names;
}

}  // namespace optbench
