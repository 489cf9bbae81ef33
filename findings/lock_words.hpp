#pragma once

#include "findings/losses.hpp"

namespace kerntop {

// The kernel lock that a share's victim waited for, or spun on: "the mmap_lock of api 805", "the i_rwsem of
// /var/log/app", "the kernel's rtnl_mutex" or "a kernel lock in ext4_map_blocks". Empty if nothing in the
// frame says.
std::string kernel_lock_words(const Inquiry& inquiry, const Loss& loss, const Share& share, bool spinning);

}  // namespace kerntop
