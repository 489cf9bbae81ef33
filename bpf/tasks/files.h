// What the programs that name files share with user space.
#pragma once

#include <linux/types.h>

// Keys of things that are not files. Real keys are far larger.
enum { FILE_UNKNOWN, FILE_SWAP, FILE_SOCKET, FILE_PIPE };

// btrfs is usually a module, whose types CO-RE sees only with CAP_SYS_ADMIN. All 0 when unknown.
struct btrfs_layout {
  __s32 root_from_inode;
  __s32 device_in_root;
};
