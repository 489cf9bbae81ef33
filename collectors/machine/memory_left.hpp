#pragma once

#include <string>
#include <vector>

namespace kerntop {

// How much more memory kerntop could take before the kernel has to kill something.
class MemoryLeft {
 public:
  struct Reading {
    int64_t bytes = INT64_MAX;
    std::string where;  // such as "on this machine"
  };

  MemoryLeft();

  // The least of what the machine and each cgroup above kerntop have left, counting page cache that can be
  // dropped and, for the machine, free swap. Safe from any thread.
  [[nodiscard]] Reading read() const;

 private:
  struct Group {
    std::string path;
    std::string folder;
    bool v1;
  };

  std::vector<Group> groups_;
};

}  // namespace kerntop
