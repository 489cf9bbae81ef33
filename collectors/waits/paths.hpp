#pragma once

#include "collectors/waits/kernel_memory.hpp"

namespace kerntop {

// These spell names from the kernel's memory, since asking a file system that hangs would hang too.

// In the mount namespace of the one who opened it.
std::string path_of_file(const KernelObject& file);
// The same for a struct path.
std::string spell(const KernelObject& path);
// Whether a guess is a super_block.
bool is_super_block(const KernelObject& guess, uint64_t any_task);
// Where `task` has that file system, or else where anyone has.
std::string mount_point(const KernelObject& super_block, const KernelObject& task);
// What was mounted, such as "files:/home".
std::string mount_source(const KernelObject& super_block);
// Empty if the inode has no name in memory.
std::string path_of_inode(const KernelObject& inode, const KernelObject& task);

}  // namespace kerntop
