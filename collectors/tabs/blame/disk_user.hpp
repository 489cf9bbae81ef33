#pragma once

#include <algorithm>
#include <array>

#include "collectors/tabs/blame/charges.hpp"

namespace kerntop {

// Who kept one device busy in one interval, and how much.
struct DiskUser {
  Task task;
  Culprit thing;  // in the place of a task, if it is known
  uint32_t device = 0;
  bool sent_itself = false;  // or else others sent the requests on its behalf
  bool certain = true;
  Value requests = 0;
  Value bytes = 0;
  Value busy_ns = 0;  // in which it had any request there
  double on_device_ns = 0;
  uint64_t moments = 0;
  // For how many usual requests each of them counts. In a queue, a small one waits as long as a large one.
  double bulk = 1;

  // `sure` is false where it is only a guess that the victim waited for this device.
  const CulpritLabels& culprit(bool sure) {
    CulpritLabels& labels = culprits.at(sure ? 1 : 0);
    if (!labels.label)
      labels = thing.is_known() ? CulpritLabels::named(thing, nullptr, sure && certain)
                                : CulpritLabels::of(task, sure && certain);
    return labels;
  }

  std::array<CulpritLabels, 2> culprits;  // made when first needed
};

inline double bulk_of(Value requests, Value bytes) {
  // Up to this size, a request's cost to the device is not taken to depend on its bytes.
  constexpr double kUsualRequestBytes = 256 << 10;
  return std::max(1.0, static_cast<double>(bytes) / static_cast<double>(std::max<Value>(requests, 1)) /
                           kUsualRequestBytes);
}

}  // namespace kerntop
