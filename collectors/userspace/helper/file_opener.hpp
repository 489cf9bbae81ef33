#pragma once

#include <sys/stat.h>

#include <map>

#include "collectors/userspace/helper/mount_turn.hpp"

namespace kerntop {

// Opens regular files for one job, each step in its turn at the file system that it touches.
class FileOpener {
 public:
  // Whose mount table tells the types of the file systems.
  void use_mounts_of(int32_t tid) { tid_ = tid; }
  // Follows a link in /proc to a file on that device.
  Fd open_link(const std::string& link, uint64_t device);
  // No symbolic link leads out of the root.
  Fd open_in(const Fd& root, const std::string& path);

  // How often a file system was left alone, because a reader hangs there.
  [[nodiscard]] int refusals() const { return refusals_; }
  // A parser must hold this for as long as it has any of the files.
  [[nodiscard]] const Fd& turns() const { return turns_; }

 private:
  template <typename Action>
  Fd in_turn(uint64_t device, Action action);
  bool is_fuse(uint64_t device);

  Fd turns_ = open_mount_turns();
  int32_t tid_ = 0;
  std::map<uint64_t, bool> fuse_;
  int refusals_ = 0;
};

// Such as the owner and the inode. It asks no server, so it may be out of date.
struct statx cached_status(const Fd& file);

}  // namespace kerntop
