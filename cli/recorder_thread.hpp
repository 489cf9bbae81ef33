#pragma once

#include <thread>

#include "cli/options.hpp"
#include "recording/recorder.hpp"

namespace kerntop {

// Records on a thread apart, so that a stalled disk does not stall the frames. Does nothing without --record.
class RecorderThread {
 public:
  // Throws Failure. The thread starts with the first frame.
  explicit RecorderThread(const Options& options);
  RecorderThread(const RecorderThread&) = delete;
  RecorderThread& operator=(const RecorderThread&) = delete;
  ~RecorderThread() { drain(); }

  // Waits only when the disk is many frames behind.
  void add(FramePtr frame);
  // Waits until all is written. No frame may follow.
  void drain();
  // Why recording has stopped; empty if it has not.
  [[nodiscard]] std::string failure() const { return failed_ ? failure_ : ""; }

 private:
  void run();

  std::optional<Recorder> recorder_;
  Queue<FramePtr> queue_{32};
  Wakeup wakeup_;
  std::atomic<bool> closing_{false};
  std::atomic<bool> failed_{false};
  std::string failure_;
  std::thread thread_;
};

}  // namespace kerntop
