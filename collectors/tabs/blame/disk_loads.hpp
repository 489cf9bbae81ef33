#pragma once

#include "collectors/machine/disks.hpp"
#include "model/spec.hpp"

namespace kerntop {

// What one device did in one interval, by the kernel's own counts. They include what the hooks leave out: the
// lower layers of a stack, and requests that were sent before kerntop started.
struct DiskLoad {
  Value requests = 0;
  Value bytes = 0;
  Value wait_ns = 0;  // of the requests that completed, added up
  Value in_flight = 0;
  Value in_flight_before = 0;
  // How long a slow but sound disk could have been busy with this work.
  Value excused_ns = 0;
  // Of a RAID: "resync", "recovery", "check" and so on, or empty; and how far that got on each member.
  std::string sync_action;
  Value sync_bytes = 0;
};

// The time that a slow but sound disk may take over that much work.
Value excusable_ns(Value requests, Value bytes);

class DiskLoads {
 public:
  // `diskstats` is the text of /proc/diskstats. Loads are known from the second of consecutive readings on.
  void update(int64_t now_ns, std::string_view diskstats, const Disks& disks);
  // In place of a reading.
  void forget() { *this = {}; }

  // Null if it is not known.
  [[nodiscard]] const DiskLoad* of(uint32_t device) const { return loads_.find(device); }
  [[nodiscard]] int64_t interval_ns() const { return interval_ns_; }

 private:
  // Since the device came.
  struct Counts {
    Value requests = 0;
    Value bytes = 0;
    Value discarded_bytes = 0;
    Value wait_ns = 0;
    Value in_flight = 0;
    Value credit_ns = INT64_MAX;  // what is left of the time excused for earlier work
  };

  static std::optional<std::pair<uint32_t, Counts>> parse(std::string_view line);
  DiskLoad load_between(const Counts& before, Counts& now) const;
  void add_syncs(const Disks& disks);

  int64_t read_ns_ = 0;
  int64_t interval_ns_ = 0;
  FlatMap<Counts> counts_;
  FlatMap<DiskLoad> loads_;
};

}  // namespace kerntop
