#include "engine/collector_thread.hpp"

#include <malloc.h>

#include "base/units.hpp"

namespace kerntop {

CollectorThread::CollectorThread(TabEntry entry, bool wanted, Kernel& kernel, Clock& clock,
                                 const Wakeup& delivered)
    : entry_(std::move(entry)),
      kernel_(kernel),
      clock_(clock),
      delivered_(delivered),
      wanted_(wanted),
      switching_(wanted),
      thread_([this] { run(); }) {}

CollectorThread::~CollectorThread() {
  request_exit();
  thread_.join();
}

void CollectorThread::set_wanted(bool wanted) {
  wanted_ = wanted;
  wake();
}

void CollectorThread::request_exit() {
  exiting_ = true;
  wake();
}

void CollectorThread::give_up(const std::exception& error) {
  failure_ = error.what();
  collector_.reset();
}

void CollectorThread::switch_to(bool on) {
  switching_ = true;
  collector_.reset();
  failure_.clear();
  try {
    if (on) collector_ = entry_.make(kernel_);
  } catch (const std::exception& error) {
    give_up(error);
  }
  collect(monotonic_ns());
  // Loading leaves megabytes of parsed kernel types in the free lists.
  malloc_trim(0);
  switching_ = false;
  delivered_.signal();
}

SnapshotPtr CollectorThread::collect(int64_t tick_ns) {
  try {
    if (collector_) {
      SnapshotBuilder builder(entry_.spec, recent_facts_ + recent_facts_ / 16);
      const int64_t reached_ns = std::max(collector_->take(tick_ns, builder), reached_ns_);
      hook_ns_ += collector_->take_hook_ns();
      recent_facts_ = builder.peek().size();
      return builder.finish(reached_ns - std::exchange(reached_ns_, reached_ns));
    }
  } catch (const std::exception& error) {
    give_up(error);
  }
  return empty_snapshot(entry_.spec, failure_.empty() ? State::off : State::unavailable, failure_);
}

// With the queue full, snapshots merge, so that nothing is lost however long the reader is away.
void CollectorThread::deliver(const Tick& tick, SnapshotPtr snapshot) {
  if (backlog_) snapshot = merge({backlog_->snapshot, snapshot});
  backlog_ = {tick, std::move(snapshot)};
}

void CollectorThread::run() {
  pthread_setname_np(pthread_self(), ("kt-" + entry_.spec->id).substr(0, 15).c_str());
  bool on = false;
  uint64_t seen = 0;
  while (!exiting_) {
    if (on != wanted_) switch_to(on = !on);
    if (const Tick tick = clock_.latest(); tick.number != seen) {
      seen = tick.number;
      deliver(tick, collect(tick.monotonic_ns));
    }
    if (backlog_ && queue_.try_push(*backlog_)) {
      backlog_.reset();
      delivered_.signal();
    }

    const int64_t patience_ns = collector_ ? collector_->patience_ns() : -1;
    wait_readable({wakeup_.fd(), collector_ ? collector_->wake_fd() : -1},
                  backlog_ ? 20 * kMillisecond : patience_ns);
    wakeup_.clear();
    try {
      if (collector_ && clock_.latest().number == seen) collector_->poll();
    } catch (const std::exception& error) {
      give_up(error);
    }
  }
  collector_.reset();
}

}  // namespace kerntop
