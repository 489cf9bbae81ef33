#pragma once

#include <array>

#include "collectors/probes/disk_batch.hpp"
#include "collectors/tabs/blame/charges.hpp"
#include "collectors/tabs/blame/wait_words.hpp"

namespace kerntop {

// Deals waits for a disk out to those whose requests were on it meanwhile, and to limits, for one interval.
class DiskShares {
 public:
  struct Wait {
    WaitWords::Subject subject = WaitWords::Subject::unknown;
    uint32_t device = 0;          // 0 if it is not known
    bool device_is_sure = false;  // or else it is merely the one that the thread used last
    uint64_t moments = UINT64_MAX;
  };

  explicit DiskShares(const DiskBatches& batches);

  // Call this for every thread before any charges(), with all the time that it may have waited for a disk.
  void note_waiting(const Task& victim, Value waited_ns);
  // With a culprit, a device and a weight. The weights add up to 1.
  std::vector<Charge> charges(const Task& victim, const Wait& wait);
  // Whether the victim's process had requests on any device.
  bool has_requests(const Task& victim);
  // The io.max that a cgroup sets, as far as it is being hit.
  [[nodiscard]] std::vector<Field> values(const Label& cgroup) const;

 private:
  // One process's requests to one device.
  struct User {
    Task task;
    uint32_t device = 0;
    bool kernel_thread = false;
    double on_device_ns = 0;
    uint64_t moments = 0;
    std::array<CulpritLabels, 2> culprits;  // by certainty; made when first needed
  };
  struct Process {
    Value waited_ns = 0;
    std::vector<size_t> users;
  };

  uint32_t device_for(const Process& process, const Wait& wait, bool& certain) const;
  [[nodiscard]] const DiskThrottle* throttle_for(const Task& victim, uint32_t device, const Wait& wait) const;
  std::vector<Charge> rivals(uint32_t device, uint64_t moments, bool certain);

  std::shared_ptr<const Disks> disks_ = std::make_shared<Disks>();
  std::vector<User> users_;
  FlatMap<Process> processes_;
  std::vector<DiskThrottle> throttles_;
};

}  // namespace kerntop
