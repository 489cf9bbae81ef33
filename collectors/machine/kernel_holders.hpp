#pragma once

#include <string>
#include <vector>

#include "base/units.hpp"

namespace kerntop {

struct NamedBytes {
  std::string name;
  Value bytes = 0;
};

// Each gives the largest first. Both files take a lock that allocations need, so read them rarely.
std::vector<NamedBytes> slab_caches(const std::string& slabinfo);
// A module, such as "module zfs", or else the function that allocated.
std::vector<NamedBytes> vmalloc_owners(const std::string& vmallocinfo);

}  // namespace kerntop
