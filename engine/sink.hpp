#pragma once

#include <functional>

#include "model/snapshot.hpp"

namespace kerntop {

// Returns false when no more frames are wanted.
using TakeFrame = std::function<bool(const FramePtr&)>;

// What a run has to tell beside its frames. Either may be empty.
struct RunStatus {
  std::string progress;
  std::string trouble;

  bool operator==(const RunStatus&) const = default;
};

// Somewhere that frames go. All calls but the last come from one thread of its own, so they may block, and
// they may throw.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void add(const FramePtr& frame) = 0;
  virtual void show(const RunStatus& /*status*/) {}
  // Between frames, serve() is called whenever wake_fd() is readable.
  [[nodiscard]] virtual int wake_fd() const { return -1; }
  virtual void serve() {}
  // No frame follows.
  virtual void finish() {}

  // When the write that it is waiting for began, or 0. Safe from any thread.
  [[nodiscard]] virtual int64_t blocked_since_ns() const { return 0; }
};

}  // namespace kerntop
