#pragma once

#include <string>
#include <vector>

#include "model/label.hpp"

namespace kerntop {

// The hierarchy that names a task's cgroup: the one with the memory controller, else v2.
class Cgroups {
 public:
  Cgroups();

  [[nodiscard]] bool uses_v1() const { return v1_; }
  // A path from the hierarchy's root, given that or a path in the mounted file system.
  [[nodiscard]] std::string normalize(const std::string& path) const;
  // False only if the cgroup is known not to exist.
  [[nodiscard]] bool may_exist(const std::string& path) const;
  // Picks the path out of the text of /proc/PID/cgroup.
  [[nodiscard]] std::string path_in(const std::string& membership) const;
  // Its quota, limit, refaults and pressure, as far as the kernel has them. This can block.
  [[nodiscard]] std::vector<Field> read_details(const std::string& path) const;
  // The text of one of its files, or empty. This can block too.
  [[nodiscard]] std::string read(const std::string& path, const std::string& file) const;

 private:
  bool v1_ = false;
  // Both are empty when not mounted, and when a cgroup namespace shifts their paths.
  std::string mount_;
  std::string cpu_mount_;
};

}  // namespace kerntop
