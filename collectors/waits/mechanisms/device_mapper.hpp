#pragma once

#include "collectors/waits/mechanism.hpp"

namespace kerntop {

// The name that people know a block_device by, such as "vda1", "vg0/data" or "cryptroot".
std::string block_device_name(const KernelObject& device);
// The block_device that an inode's contents are on, or null.
KernelObject device_under(const KernelObject& inode);
// A wait for device-mapper, if it holds back the I/O of that block_device or of one below it.
std::optional<Wait> wait_for_held_device(Sleeper& sleeper, const KernelObject& device, bool certain = true);

}  // namespace kerntop
