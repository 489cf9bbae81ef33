#pragma once

#include "base/flat_map.hpp"
#include "model/label.hpp"

namespace kerntop {

// The machine's block devices, by the kernel's numbers for them (major << 20 | minor).
class Disks {
 public:
  Disks() = default;
  // `folder` is laid out as /sys/class/block is.
  explicit Disks(const std::string& folder);

  // The disk that a partition is part of. Anything else is its own.
  [[nodiscard]] uint32_t whole(uint32_t device) const;
  // By its name in /proc/diskstats, or by its numbers if it has gone.
  [[nodiscard]] LabelPtr label(uint32_t device) const;
  // Whether requests to the two can end up on one piece of hardware, as with two volumes of one group.
  [[nodiscard]] bool compete(uint32_t first, uint32_t second) const;

 private:
  struct Disk {
    uint32_t number = 0;
    uint32_t whole = 0;
    LabelPtr label;
    std::vector<uint32_t> hardware;  // the disks at the bottom of its stack
  };

  [[nodiscard]] const Disk* find(uint32_t device) const;

  std::vector<Disk> disks_;  // by number
};

}  // namespace kerntop
