#pragma once

#include <atomic>
#include <functional>

#include "model/frame_store.hpp"

namespace kerntop {

// Work that the TUI's thread must not do itself. Each step is brief, and returns the part that is done so
// far, from 0 to 1. The worker drops it once nobody else holds it.
class StoreJob {
 public:
  explicit StoreJob(std::function<double(FrameStore&)> step) : step_(std::move(step)) {}

  // For the worker. Returns whether it is finished.
  bool step(FrameStore& store) {
    progress_ = step_(store);
    return done();
  }
  // Once this is true, what the steps wrote may be read from any thread.
  [[nodiscard]] bool done() const { return progress_ >= 1; }
  [[nodiscard]] double progress() const { return progress_; }

 private:
  std::function<double(FrameStore&)> step_;
  std::atomic<double> progress_{0};
};

// Frames in time order, live or from a file, as the TUI sees them. Frames keep their numbers when older
// ones are dropped. It is used from one thread, and none of its calls waits or takes a lock.
class Feed {
 public:
  Feed() = default;
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  virtual ~Feed() = default;

  [[nodiscard]] virtual std::vector<SpecPtr> specs() const = 0;
  [[nodiscard]] virtual bool live() const = 0;

  // Readable when update() has something to do, or a job has got on; -1 if that never happens.
  [[nodiscard]] virtual int wake_fd() const { return -1; }
  virtual void update() {}
  // The run has ended, and the TUI is to end with it.
  [[nodiscard]] virtual bool over() const { return false; }
  // Progress or trouble, for the status line.
  [[nodiscard]] virtual std::string notice() const = 0;

  [[nodiscard]] virtual size_t begin() const = 0;
  [[nodiscard]] virtual size_t end() const = 0;
  [[nodiscard]] virtual const FrameSummary& summary(size_t index) const = 0;
  // The frame before end(), if it is at hand.
  [[nodiscard]] virtual FramePtr latest() const = 0;
  virtual void send(std::shared_ptr<StoreJob> job) = 0;

  // These act only on a live feed.
  [[nodiscard]] virtual bool collecting(size_t /*tab*/) const { return true; }
  virtual void set_collecting(size_t /*tab*/, bool /*on*/) {}
  virtual void set_interval(int64_t /*interval_ns*/) {}
  // Adds to the frames what only the page about that process needs, until this is called with 0.
  virtual void explain(int32_t /*pid*/) {}
};

// The result of a job, as the TUI's thread holds it. Dropping it calls the job off.
template <typename Result>
class Pending {
 public:
  Pending() = default;
  Pending(Feed& feed, std::function<double(FrameStore&, Result&)> step)
      : result_(std::make_shared<Result>()) {
    job_ = std::make_shared<StoreJob>(
        [result = result_, step = std::move(step)](FrameStore& store) { return step(store, *result); });
    feed.send(job_);
  }

  [[nodiscard]] bool sent() const { return job_ != nullptr; }
  [[nodiscard]] bool waiting() const { return sent() && !job_->done(); }
  [[nodiscard]] double progress() const { return job_->progress(); }
  // Null until it is done.
  [[nodiscard]] const Result* result() const { return sent() && job_->done() ? result_.get() : nullptr; }

 private:
  std::shared_ptr<Result> result_;
  std::shared_ptr<StoreJob> job_;
};

}  // namespace kerntop
