#pragma once

#include "collectors/tabs/blame/disk_clients.hpp"
#include "collectors/tabs/blame/disk_loads.hpp"
#include "collectors/tabs/blame/disk_user.hpp"

namespace kerntop {

// Works out who kept each device busy. What a kernel thread sends for others counts as theirs, and time in
// which a limit holds a request back is no time on the device.
class DiskUsers {
 public:
  // A kernel thread's latest work for others.
  struct Relay {
    uint32_t device = 0;
    Value bytes = 0;  // in the present interval
    int64_t seen_ns = 0;
  };

  // Call this once in each interval.
  void update(const DiskBatches& batches, const DiskLoads& loads);

  std::vector<DiskUser>& all() { return users_; }
  DiskClients& clients() { return clients_; }
  [[nodiscard]] const Disks& disks() const { return *disks_; }
  [[nodiscard]] const std::vector<DiskThrottle>& throttles() const { return throttles_; }
  [[nodiscard]] int64_t interval_ns() const { return interval_ns_; }
  // Null unless the thread has lately had any.
  [[nodiscard]] const Relay* relay_of(const Label& process) const {
    return relays_.find(static_cast<uint32_t>(process.pid));
  }

  // The device itself, and those that hold the files of any loop devices at its bottom.
  [[nodiscard]] std::vector<uint32_t> with_backing(uint32_t device) const;
  // Whether requests of that cgroup to that device pass the throttle.
  [[nodiscard]] bool passes(const DiskThrottle& throttle, const LabelPtr& cgroup, uint32_t device) const;

 private:
  void begin(const DiskBatches& batches);
  [[nodiscard]] Value most_time_on_device(const DiskUse& use, const DiskLoads& loads) const;
  void add(const DiskUser& part);
  void add_own(const DiskUse& use, const DiskLoads& loads);
  void add_for(const std::vector<DiskClients::Client>& clients, const DiskUse& use);
  void add_for_loop(const DiskUse& use);
  void add_for_writers(const DiskUse& use, const DiskLoads& loads);
  void add_unseen(const DiskBatch& latest, const DiskLoads& loads);

  std::shared_ptr<const Disks> disks_ = std::make_shared<Disks>();
  std::vector<DiskThrottle> throttles_;
  int64_t interval_ns_ = 0;
  std::vector<DiskUser> users_;
  FlatMap<size_t> places_;  // in users_
  DiskClients clients_;
  FlatMap<Relay> relays_;      // by pid
  FlatMap<uint32_t> backing_;  // by loop device
  // By device: the requests from before kerntop started that are still in flight, at most.
  std::optional<FlatMap<Value>> unseen_;
};

}  // namespace kerntop
