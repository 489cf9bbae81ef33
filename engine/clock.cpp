#include "engine/clock.hpp"

namespace kerntop {

Clock::~Clock() {
  tick_now(true);
  if (thread_.joinable()) thread_.join();
}

void Clock::issue(bool last) {
  if (latest_.last) return;
  latest_ = {latest_.number + 1, monotonic_ns(), wall_ns(), last};
  on_tick_();
}

void Clock::start(int64_t duration_ns) {
  const std::lock_guard lock(mutex_);
  issue(false);
  due_ns_ = latest_.monotonic_ns + interval_ns_;
  if (duration_ns != 0) end_ns_ = latest_.monotonic_ns + duration_ns;
  thread_ = std::thread([this] { run(); });
}

uint64_t Clock::tick_now(bool last) {
  const std::lock_guard lock(mutex_);
  issue(last);
  changed_.signal();
  return latest_.number;
}

void Clock::set_interval(int64_t interval_ns) {
  const std::lock_guard lock(mutex_);
  due_ns_ += interval_ns - std::exchange(interval_ns_, interval_ns);
  changed_.signal();
}

Tick Clock::latest() {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void Clock::run() {
  std::unique_lock lock(mutex_);
  while (!latest_.last) {
    const int64_t now = monotonic_ns();
    const int64_t next = std::min(due_ns_, end_ns_);
    if (now < next) {
      lock.unlock();
      if (wait_readable({changed_.fd()}, next - now)) changed_.clear();
      lock.lock();
      continue;
    }
    issue(now >= end_ns_);
    // Ticks that were slept through are not made up for, and no sliver of an interval follows them.
    due_ns_ = now - due_ns_ > interval_ns_ / 2 ? now + interval_ns_ : due_ns_ + interval_ns_;
  }
}

}  // namespace kerntop
