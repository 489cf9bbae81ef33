#include "engine/collector_thread.hpp"

#include "base/failure.hpp"
#include "base/thread.hpp"

namespace kerntop {

CollectorThread::CollectorThread(LiveTab tab, const Wakeup& delivered)
    : tab_(std::move(tab)),
      delivered_(delivered),
      wanted_(tab_.wanted),
      switching_(tab_.wanted),
      thread_(start_thread(tab_.spec->id, [this] { run(); })) {}

CollectorThread::~CollectorThread() {
  request_exit();
  thread_.join();
}

void CollectorThread::tick(const Tick& tick) {
  const std::lock_guard lock(mutex_);
  latest_ = tick;
  wakeup_.signal();
}

Tick CollectorThread::latest_tick() {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void CollectorThread::stop_because(std::string reason) {
  const std::lock_guard lock(mutex_);
  stop_reason_ = std::move(reason);
  set_wanted(false);
}

void CollectorThread::set_wanted(bool wanted) {
  wanted_ = wanted;
  wakeup_.signal();
}

void CollectorThread::restart() {
  restarting_ = true;
  set_wanted(true);
}

void CollectorThread::request_exit() {
  exiting_ = true;
  wakeup_.signal();
}

void CollectorThread::guard(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    collector_.reset();
    failure_ = error_text(error);
  }
}

void CollectorThread::switch_to(bool on) {
  switching_ = true;
  on_ = on;
  collector_.reset();
  {
    const std::lock_guard lock(mutex_);
    failure_ = std::exchange(stop_reason_, {});
  }
  guard([&] {
    if (!on) return;
    failure_.clear();
    collector_ = tab_.make();
    collect(monotonic_ns());
  });
  switching_ = false;
  delivered_.signal();
}

SnapshotPtr CollectorThread::collect(int64_t tick_ns) {
  SnapshotBuilder builder(tab_.spec, recent_facts_ + recent_facts_ / 16);
  const int64_t reached_ns = std::max(collector_->take(tick_ns, builder), reached_ns_);
  recent_facts_ = builder.peek().size();
  return builder.finish(reached_ns - std::exchange(reached_ns_, reached_ns));
}

void CollectorThread::take_turn() {
  const bool wanted = wanted_;
  if (restarting_.exchange(false) || on_ != wanted) switch_to(wanted);
  if (const Tick tick = latest_tick(); tick.number != seen_) {
    seen_ = tick.number;
    SnapshotPtr snapshot;
    if (collector_) guard([&] { snapshot = collect(tick.monotonic_ns); });
    if (!snapshot)
      snapshot = empty_snapshot(tab_.spec, failure_.empty() ? State::off : State::unavailable, failure_);
    // With the queue full, snapshots merge, so that nothing is lost however long the reader is away.
    backlog_ = {tick, backlog_ ? merge({backlog_->snapshot, snapshot}) : snapshot};
  }
  if (backlog_ && queue_.try_push(*backlog_)) {
    backlog_.reset();
    delivered_.signal();
  }

  const int64_t patience_ns = collector_ ? collector_->patience_ns() : -1;
  wait_readable({wakeup_.fd(), collector_ ? collector_->wake_fd() : -1},
                backlog_ ? 20 * kMillisecond : patience_ns);
  wakeup_.clear();
  if (collector_ && !exiting_ && latest_tick().number == seen_) collector_->poll();
}

void CollectorThread::run() {
  while (!exiting_) guard([this] { take_turn(); });
  collector_.reset();
}

}  // namespace kerntop
