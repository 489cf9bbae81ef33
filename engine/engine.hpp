#pragma once

#include "collectors/probes/kernel.hpp"
#include "engine/collector_thread.hpp"

namespace kerntop {

// Runs the collectors and puts their snapshots together into frames. Frames are asked for from one thread.
class Engine {
 public:
  struct Tab {
    TabEntry entry;
    bool wanted;
  };

  Engine(const Capture& capture, const std::vector<Tab>& tabs, int64_t interval_ns);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // Waits for the collectors to attach, and starts the clock. Returns a frame that tells each tab's
  // state, or null if `stop_fd` turned readable first.
  FramePtr start(int64_t duration_ns, int stop_fd);
  // The next frame. Null after the last one, and as soon as one of these descriptors is readable.
  FramePtr next(int first_fd = -1, int second_fd = -1, int third_fd = -1);
  [[nodiscard]] bool finished() const { return emitted_.last; }
  // Ends the interval now. Returns a number for has_emitted().
  uint64_t cut(bool last) { return clock_.tick_now(last); }
  [[nodiscard]] bool has_emitted(uint64_t cut_number) const { return emitted_.number >= cut_number; }

  // These are safe from any thread.
  [[nodiscard]] bool collecting(size_t tab) const { return lanes_[tab].thread->wanted(); }
  void set_collecting(size_t tab, bool on) { lanes_[tab].thread->set_wanted(on); }
  void set_interval(int64_t interval_ns);

 private:
  struct Lane {
    std::unique_ptr<CollectorThread> thread;
    std::vector<SnapshotPtr> arrived;
    uint64_t reached = 0;
  };

  // Takes from the queues what belongs to the next frame. Returns whether all of it is there.
  bool gather();
  FramePtr emit();
  Value measure_cost();

  Kernel kernel_;
  Wakeup delivered_;
  Clock clock_;
  std::vector<Lane> lanes_;
  Host host_;
  Tick emitted_;
  Tick gathering_;
  int64_t give_up_ns_ = 0;
  int64_t silent_since_ns_ = 0;
  std::array<int64_t, 3> counters_{};  // CPU time, context switches, faults
};

// Throws Failure, with each distinct reason, if no tab that was asked for can run.
void require_a_working_tab(const Frame& frame);

}  // namespace kerntop
