#pragma once

#include "engine/collector_thread.hpp"
#include "engine/sink.hpp"

namespace kerntop {

// The source of live frames. It ticks the collectors' threads, and joins their snapshots.
class Sampler {
 public:
  // Adds to each frame what no tab has.
  using Finisher = std::function<void(Frame& frame)>;

  // A tab for which there can be no thread is unavailable.
  Sampler(const std::vector<LiveTab>& tabs, const Clock::Pace& pace, Finisher finisher);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // Waits for the collectors to attach, and starts the clock. Returns a frame that tells each tab's
  // state, or null if the run was ended first.
  FramePtr start(int stop_fd);
  // Hands over frames until `take` has enough, or the last one. That is cut short by end(), or by either
  // descriptor turning readable.
  void run(const TakeFrame& take, int stop_fd, int other_stop_fd = -1);
  // For the finisher: ends the collectors of the tabs that stream. Returns whether there were any.
  bool stop_streaming(const std::string& reason);

  // These are safe from any thread, and take no lock.
  // Ends the interval now. Returns the least Frame::tick of a frame that reaches this moment.
  uint64_t cut();
  // The next frame will probably be the last, so it waits longer for its collectors.
  void expect_end() { expects_end_ = true; }
  void end();
  // Ends it without a last frame, which is quicker.
  void abandon();
  void set_interval(int64_t interval_ns);
  [[nodiscard]] bool collecting(size_t tab) const {
    return lanes_[tab].thread && lanes_[tab].thread->wanted();
  }
  void set_collecting(size_t tab, bool on);
  void restart(size_t tab);

 private:
  struct Lane {
    SpecPtr spec;
    std::unique_ptr<CollectorThread> thread;
    std::string why_no_thread;
    std::vector<SnapshotPtr> arrived;
    uint64_t reached = 0;

    [[nodiscard]] bool switching() const { return thread && thread->switching(); }
  };

  void issue_tick(bool last);
  void tick_if_due();
  // Takes from the queues what belongs to the next frame. Returns whether all of it is there.
  bool gather();
  FramePtr next(int stop_fd, int other_stop_fd);
  FramePtr emit();

  Clock::Pace pace_;
  Finisher finisher_;
  Wakeup wakeup_;
  std::vector<Lane> lanes_;
  std::optional<Clock> clock_;
  Tick issued_;
  Tick gathering_;
  Tick emitted_;
  int64_t give_up_ns_ = 0;
  int64_t silent_since_ns_ = 0;

  std::atomic<uint64_t> ticks_{0};
  std::atomic<bool> cutting_{false};
  std::atomic<bool> expects_end_{false};
  std::atomic<bool> ending_{false};
  std::atomic<bool> abandoned_{false};
  std::atomic<int64_t> new_interval_ns_{0};
};

}  // namespace kerntop
