#pragma once

#include "collectors/tabs/blame/disk_loads.hpp"
#include "collectors/tabs/blame/disk_user.hpp"

namespace kerntop {

// The work that md and device-mapper make up themselves, such as a resync or a pvmove, as users of the
// hardware. It has no request on a top layer, so it shows as what the hardware did beyond what `users` asked
// for.
std::vector<DiskUser> work_of_stacked_devices(const Disks& disks, const DiskLoads& loads,
                                              const std::vector<DiskUser>& users);

}  // namespace kerntop
