#pragma once

#include <cstdint>

// The job that measures file systems, which can hang, as can the way to them. Its request has a
// device and a path for each.
namespace kerntop {

// Each path gives one in turn, which has 0 bytes if it could not be measured.
struct SpaceAnswer {
  int64_t time_ns = 0;
  int64_t bytes = 0;
  int64_t free_bytes = 0;
  int64_t available_bytes = 0;  // to others than root
  int64_t inodes = 0;
  int64_t free_inodes = 0;
  bool hangs = false;  // another reader has, so it was left alone
};

}  // namespace kerntop
