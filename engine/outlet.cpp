#include "engine/outlet.hpp"

#include "base/destination.hpp"
#include "base/thread.hpp"

namespace kerntop {

Outlet::Outlet(std::shared_ptr<Sink> sink, Retries retries, std::shared_ptr<Wakeup> changed)
    : shared_(std::make_shared<Shared>()) {
  shared_->sink = std::move(sink);
  shared_->retries = retries;
  shared_->changed = std::move(changed);
  thread_ = start_thread("output", [shared = shared_] { run(*shared); });
}

Outlet::~Outlet() {
  close();
  while (!done() && sink().blocked_since_ns() == 0) wait_readable({}, kMillisecond);
  done() ? thread_.join() : thread_.detach();
}

bool Outlet::add(const FramePtr& frame) {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->done) return true;
  const bool apart = shared_->merged.empty();
  if (apart && shared_->waiting.size() < kMostWaiting) {
    shared_->waiting.push_back(frame);
  } else {
    shared_->merged.add(*frame);
  }
  shared_->behind_ns = saturating_sum(shared_->behind_ns, frame->interval_ns);
  shared_->wakeup.signal();
  return apart;
}

void Outlet::show(const RunStatus& status) {
  const std::lock_guard lock(shared_->mutex);
  shared_->status = status;
  shared_->wakeup.signal();
}

void Outlet::close() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  shared_->wakeup.signal();
}

bool Outlet::has_room() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->done || shared_->waiting.size() < kMostWaiting;
}

bool Outlet::done() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->done;
}

std::exception_ptr Outlet::failure() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->failure;
}

int64_t Outlet::behind_ns() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->behind_ns;
}

bool Outlet::take_turn(Shared& shared) {
  Sink& sink = *shared.sink;
  shared.wakeup.clear();
  std::unique_lock lock(shared.mutex);
  if (shared.waiting.empty() && !shared.merged.empty())
    shared.waiting.push_back(std::exchange(shared.merged, Totals()).frame());
  FramePtr frame;
  if (!shared.waiting.empty()) {
    frame = std::move(shared.waiting.front());
    shared.waiting.pop_front();
  }
  const std::optional<RunStatus> status = std::exchange(shared.status, std::nullopt);
  // A sink that fails to finish is not tried again.
  const bool finishing = shared.closed && !frame;
  if (finishing) shared.retries = Retries::never;
  lock.unlock();

  if (status) sink.show(*status);
  if (finishing) {
    sink.finish();
    lock.lock();
    shared.failure = nullptr;
    return false;
  }
  if (frame) {
    shared.changed->signal();
    sink.add(frame);
    lock.lock();
    shared.behind_ns -= frame->interval_ns;
    shared.failure = nullptr;
    if (shared.retries == Retries::once_it_has_worked) shared.retries = Retries::always;
    lock.unlock();
  } else {
    wait_readable({shared.wakeup.fd(), sink.wake_fd()}, -1);
  }
  if (wait_readable({sink.wake_fd()}, 0)) sink.serve();
  return true;
}

void Outlet::run(Shared& shared) {
  for (bool more = true; more;) {
    try {
      more = take_turn(shared);
    } catch (const std::exception& error) {
      const bool is_final = dynamic_cast<const OutputClosed*>(&error) != nullptr ||
                            dynamic_cast<const OutputBroken*>(&error) != nullptr;
      const std::lock_guard lock(shared.mutex);
      shared.failure = std::current_exception();
      more = shared.retries == Retries::always && !is_final;
    }
  }
  const std::lock_guard lock(shared.mutex);
  shared.waiting.clear();
  shared.done = true;
  shared.changed->signal();
}

}  // namespace kerntop
