#pragma once

#include <span>

#include "base/flat_map.hpp"
#include "model/label.hpp"

namespace kerntop {

// The machine's block devices, by the kernel's numbers for them (major << 20 | minor).
class Disks {
 public:
  struct Disk {
    uint32_t number = 0;
    uint32_t whole = 0;
    // By its name in /proc/diskstats. The field `alias` has a name that people gave it, such as vg0/data.
    LabelPtr label;
    std::string folder;              // in sysfs
    std::string backing_file;        // of a loop device
    std::vector<uint32_t> layers;    // itself, and all the disks that it is built on
    std::vector<uint32_t> hardware;  // those at the bottom
    bool is_array = false;           // one of md's
    bool is_held = false;            // another is built on it, or on a partition of it

    [[nodiscard]] bool is_stacked() const { return layers.size() > 1; }
  };

  Disks() = default;
  // `folder` is laid out as /sys/class/block is.
  explicit Disks(const std::string& folder);

  // Of the device that has that name and folder in sysfs.
  static LabelPtr label_at(std::string name, const std::string& folder);
  static constexpr uint32_t number(int64_t major, int64_t minor) {
    return static_cast<uint32_t>(major) << kMinorBits | static_cast<uint32_t>(minor);
  }

  [[nodiscard]] std::span<const Disk> all() const { return disks_; }
  // The disk that a partition is part of. Anything else is its own.
  [[nodiscard]] uint32_t whole(uint32_t device) const;
  // One that has gone is named by its numbers.
  [[nodiscard]] LabelPtr label(uint32_t device) const;
  // These two are 0 if there is none.
  [[nodiscard]] uint32_t named(std::string_view name) const;
  [[nodiscard]] uint32_t loop_backed_by(std::string_view path) const;

  [[nodiscard]] std::vector<uint32_t> hardware_under(uint32_t device) const;
  // Whether it is `lower`, or is built on it.
  [[nodiscard]] bool lies_on(uint32_t device, uint32_t lower) const;
  // Whether requests to the two can end up on one piece of hardware, as with two volumes of one group.
  [[nodiscard]] bool compete(uint32_t first, uint32_t second) const;

 private:
  static constexpr unsigned kMinorBits = 20;

  [[nodiscard]] const Disk* find(uint32_t device) const;

  std::vector<Disk> disks_;  // by number
};

}  // namespace kerntop
