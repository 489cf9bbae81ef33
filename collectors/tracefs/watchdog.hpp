#pragma once

#include "base/handles.hpp"

namespace kerntop {

// A small process that outlives kerntop, however it ends, just long enough to remove its tracefs
// instances. It must be made before any thread is.
class Watchdog {
 public:
  Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  // For when kerntop has cleaned up itself.
  ~Watchdog();

  [[nodiscard]] int32_t pid() const { return pid_; }

 private:
  int32_t pid_ = 0;
  Fd lifeline_;
};

}  // namespace kerntop
