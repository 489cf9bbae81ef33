#pragma once

#include "collectors/tabs/blame/disk_users.hpp"
#include "collectors/tabs/blame/wait_words.hpp"

namespace kerntop {

// Deals waits for a disk out, for one interval: to a limit that held the requests back, to the device as far
// as it is slower than its work explains, and the rest to those whose requests were on it meanwhile.
class DiskShares {
 public:
  struct Wait {
    WaitWords::Subject subject = WaitWords::Subject::unknown;
    uint32_t device = 0;          // 0 if it is not known
    bool device_is_sure = false;  // or else it is merely the one that the thread used last
    uint64_t moments = UINT64_MAX;
  };

  // Both must be up to date.
  DiskShares(DiskUsers& users, const DiskLoads& loads);

  // Call this for every thread before any charges(), with all the time that it may have waited for a disk.
  void note_waiting(const Task& victim, Value waited_ns);
  // With a culprit, a device and a weight. The weights add up to 1.
  std::vector<Charge> charges(const Task& victim, const Wait& wait);
  // Whether the victim's process had requests on any device.
  bool has_requests(const Task& victim);
  // The io.max that a cgroup sets, as far as it is being hit.
  [[nodiscard]] std::vector<Field> values(const Label& cgroup) const;

  // The device that a kernel thread has lately worked on for others, or 0.
  [[nodiscard]] uint32_t device_served_by(const Label& kernel_thread) const;
  // Those whose writes keep a kernel thread busy now, each with a weight; or nobody.
  std::vector<Charge> served_by(const Label& kernel_thread);

 private:
  struct Process {
    Value waited_ns = 0;
    std::vector<const DiskUser*> requests;  // those that it sent itself, by device
  };
  struct Device {
    uint32_t number = 0;  // 0 if it is not known
    bool is_sure = false;
  };

  [[nodiscard]] Device device_for(const Task& victim, const Process& process, const Wait& wait) const;
  [[nodiscard]] const DiskThrottle* throttle_for(const Task& victim, uint32_t device, const Wait& wait) const;
  [[nodiscard]] Charge limit_for(const Task& victim, const Process& process, const Wait& wait,
                                 Device& device) const;
  double slowness_of(uint32_t device);
  std::vector<Charge> rivals(Device device, uint64_t moments);

  DiskUsers& users_;
  const DiskLoads& loads_;
  FlatMap<Process> processes_;
  FlatMap<double> slowness_;  // by device
};

}  // namespace kerntop
