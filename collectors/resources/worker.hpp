#pragma once

#include <condition_variable>
#include <ctime>
#include <mutex>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"

namespace kerntop {

// Does one piece of work at a time on a thread of its own, which starts with the first, and keeps the latest
// result. The work's owner must declare it after all that the work uses.
template <typename Result>
class Worker {
 public:
  using Shared = std::shared_ptr<const Result>;

  explicit Worker(std::string name) : name_(std::move(name)) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
    lock.unlock();
    if (thread_.joinable()) thread_.join();
  }

  // False while earlier work is unfinished.
  bool begin(std::function<Result()> work) {
    const std::lock_guard lock(mutex_);
    if (work_) return false;
    try {
      if (!thread_.joinable()) thread_ = start_thread(name_, [this] { serve(); });
    } catch (const Failure& failure) {
      trouble_ = failure.what();
      return false;
    }
    work_ = std::move(work);
    changed_.notify_all();
    return true;
  }

  // Null until there is one. Waits for unfinished work until monotonic_ns() is `deadline_ns`.
  Shared latest(int64_t deadline_ns = 0) {
    std::unique_lock lock(mutex_);
    if (const int64_t left_ns = deadline_ns - monotonic_ns(); left_ns > 0)
      changed_.wait_for(lock, std::chrono::nanoseconds(left_ns), [this] { return !work_; });
    return latest_;
  }

  // Why the latest work gave no result, or empty.
  std::string trouble() {
    const std::lock_guard lock(mutex_);
    return trouble_;
  }

  // For long work to pause in. False if it should end.
  bool rest(int64_t length_ns) {
    std::unique_lock lock(mutex_);
    return !changed_.wait_for(lock, std::chrono::nanoseconds(length_ns), [this] { return stopping_; });
  }

 private:
  void serve() {
    for (std::unique_lock lock(mutex_);;) {
      changed_.wait(lock, [this] { return stopping_ || work_; });
      if (stopping_) return;
      lock.unlock();
      Shared result;
      std::string trouble;
      try {
        result = std::make_shared<const Result>(work_());
      } catch (const std::exception& error) {
        trouble = error_text(error);
      }
      lock.lock();
      if (result) latest_ = std::move(result);
      trouble_ = std::move(trouble);
      work_ = nullptr;
      changed_.notify_all();
    }
  }

  std::string name_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<Result()> work_;
  Shared latest_;
  std::string trouble_;
  bool stopping_ = false;
  std::thread thread_;
};

// The calling thread's CPU time since it was made.
class CpuTimer {
 public:
  [[nodiscard]] int64_t spent_ns() const { return thread_cpu_ns() - began_ns_; }

 private:
  int64_t began_ns_ = thread_cpu_ns();
};

}  // namespace kerntop
