#include "cli/recorder_thread.hpp"

namespace kerntop {

RecorderThread::RecorderThread(const Options& options) {
  if (!options.record.empty()) recorder_.emplace(options.record, options.record_limit_bytes, options.append);
}

void RecorderThread::add(FramePtr frame) {
  if (!recorder_) return;
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  while (!failed_ && !queue_.try_push(frame)) wait_readable({}, 50 * kMillisecond);
  wakeup_.signal();
}

void RecorderThread::drain() {
  closing_ = true;
  wakeup_.signal();
  if (thread_.joinable()) thread_.join();
}

void RecorderThread::run() {
  try {
    for (bool last_round = false; !last_round;) {
      wait_readable({wakeup_.fd()}, -1);
      wakeup_.clear();
      last_round = closing_;
      while (const auto frame = queue_.pop()) recorder_->add(**frame);
    }
  } catch (const std::exception& error) {
    failure_ = error.what();
    failed_ = true;
  }
}

}  // namespace kerntop
