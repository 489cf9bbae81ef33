#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kerntop {

constexpr unsigned kDeviceMinorBits = 20;

struct Mount {
  uint32_t device = 0;  // as the kernel numbers it
  std::string path;
  std::string type;
};

// From the text of a mountinfo file, one mount of each local file system that can be written to. Those that
// are covered, or are reached through a file system that has a server, are left out: to measure one would ask
// that server.
std::vector<Mount> measurable_mounts(const std::string& mountinfo);

}  // namespace kerntop
