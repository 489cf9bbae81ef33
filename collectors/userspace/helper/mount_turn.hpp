#pragma once

#include "base/handles.hpp"

namespace kerntop {

// The helper calls this once, before it starts any job.
void prepare_mount_turns();
// Turns that are taken through one such descriptor do not exclude each other. Those that are kept end when
// the last process that has it is gone.
Fd open_mount_turns();

// A call into a file system may hang where no signal reaches it. So readers take turns at each, across all
// runs of kerntop, and once one has had its turn for too long, no other goes there. For a helper's children
// alone.
class MountTurn {
 public:
  // Waits for the turn, unless its holder seems to hang. `device` is as stat() gives it.
  explicit MountTurn(uint64_t device);
  MountTurn(const Fd& turns, uint64_t device);
  MountTurn(const MountTurn&) = delete;
  MountTurn& operator=(const MountTurn&) = delete;
  ~MountTurn();

  // False if the file system must be left alone.
  explicit operator bool() const { return granted_; }
  // The turn outlasts this object.
  void keep() { kept_ = true; }

 private:
  [[nodiscard]] bool take() const;

  Fd own_turns_;
  int turns_;
  uint64_t device_;
  bool granted_;
  bool kept_ = false;
};

}  // namespace kerntop
