#pragma once

#include <atomic>
#include <string>
#include <vector>

namespace kerntop {

// How much more memory kerntop could take before the kernel has to kill, refuse or throttle somebody.
class MemoryLeft {
 public:
  struct Reading {
    int64_t bytes = INT64_MAX;
    std::string where;  // such as "on this machine"
  };

  // It reads /proc and /sys under `root`.
  explicit MemoryLeft(std::string root = {});

  // The least of what the machine and each cgroup above kerntop have left, counting page cache that can be
  // dropped and, for the machine, swap that somebody may use. Safe from any thread.
  [[nodiscard]] Reading read() const;

 private:
  struct Group {
    std::string path;
    std::string folder;
    bool v1;
  };

  [[nodiscard]] Reading on_machine() const;
  [[nodiscard]] int64_t gain_by_swapping(const std::string& meminfo) const;

  std::string root_;
  std::vector<Group> groups_;
  bool refuses_overcommit_ = false;
  mutable std::atomic<int64_t> swappable_bytes_{0};
  mutable std::atomic<int64_t> swappable_until_ns_{0};
};

}  // namespace kerntop
