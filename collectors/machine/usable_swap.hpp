#pragma once

#include <cstdint>
#include <string>

namespace kerntop {

// How much of `anon_bytes`, the machine's anonymous memory, the cgroups under that mount allow to be swapped
// out. It is 0 where not all of them can be seen.
int64_t swappable_bytes(int64_t anon_bytes, const std::string& cgroup_mount);

}  // namespace kerntop
