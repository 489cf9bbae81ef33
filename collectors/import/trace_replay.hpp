#pragma once

#include <functional>
#include <map>
#include <set>

#include "collectors/tabs/io/events.hpp"
#include "collectors/tabs/memory/events.hpp"

namespace kerntop {

// Feeds a trace file's events to the same ledgers as live tracing does, and cuts frames by the file's
// clock. A reader calls it in time order.
class TraceReplay {
 public:
  struct Settings {
    Filter filter;
    int64_t interval_ns;
    int64_t page_limit_bytes;
    std::function<void(const FramePtr&)> on_frame;
    // Called now and then with the part of the file read, if that is known, and the events so far.
    std::function<void(std::optional<double>, int64_t)> on_progress;
    bool with_stacks = false;  // of allocations
  };

  explicit TraceReplay(Settings settings);
  TraceReplay(const TraceReplay&) = delete;
  TraceReplay& operator=(const TraceReplay&) = delete;
  ~TraceReplay();

  // The tabs of every frame.
  static std::vector<SpecPtr> specs(bool with_stacks = false);

  Host host;
  int64_t wall_offset_ns = 0;  // from the file's clock to the time of day
  std::string note;            // for both tabs
  std::string memory_note;

  // Names the addresses of kernel stacks. A reader sets it before the first event.
  AllocationSites::Namer name_frames;
  std::string stack_note;

  [[nodiscard]] bool wants_stacks() const { return settings_.with_stacks; }
  // Must come before the formats. Only the first call counts.
  void set_page_size(uint64_t bytes);
  void learn(const EventFormat& format);
  // Only some of the events with this id were recorded.
  void mark_sampled(uint64_t id) { sampled_ids_.insert(id); }
  // The file's clock does not count nanoseconds. All its events then make one frame, without times.
  void distrust_clock(const std::string& clock);

  [[nodiscard]] bool knows_task(int32_t tid);
  void name_task(int64_t time_ns, int32_t pid, int32_t tid, const std::string& comm);
  void fork_task(int64_t time_ns, int32_t pid, int32_t tid, int32_t parent_tid);
  void exit_task(int64_t time_ns, int32_t tid);

  void event(int64_t time_ns, int32_t pid, int32_t tid, std::string_view raw,
             std::span<const uint64_t> stack = {});
  // A sample that is not a trace event.
  void other_event(const std::string& name) { ++unused_by_name_[name]; }
  void lose(int64_t events);
  void report_progress(std::optional<double> part) const { settings_.on_progress(part, events_); }
  // Cuts the last frame. Throws Failure if the file had nothing to use.
  void finish();

  // Such as "sched:sched_switch (120)"; empty if every event was used.
  [[nodiscard]] std::string unused_events() const;

 private:
  class Tasks;

  void cut(int64_t end_ns);
  SnapshotPtr take_io(int64_t interval_ns);
  SnapshotPtr take_memory(int64_t interval_ns);
  SnapshotPtr finish_tab(SnapshotBuilder& tab, const EventSink& sink, int64_t interval_ns) const;

  Settings settings_;
  std::unique_ptr<Tasks> tasks_;
  IoLedger io_;
  IoEvents io_events_{io_};
  std::optional<MemoryLedger> memory_;
  std::optional<MemoryEvents> memory_events_;
  std::optional<EventDecoder> decoder_;
  std::vector<SpecPtr> specs_ = specs(settings_.with_stacks);
  std::map<int, std::string> names_;
  std::set<uint64_t> sampled_ids_;
  std::string odd_clock_;
  std::map<int, int64_t> unused_by_id_;
  std::map<std::string, int64_t> unused_by_name_;
  std::optional<int64_t> frame_began_ns_;
  int64_t latest_ns_ = 0;
  int64_t events_ = 0;
  int64_t used_events_ = 0;
  int64_t used_before_frame_ = 0;
  int64_t lost_ = 0;
  bool ever_lost_ = false;
};

}  // namespace kerntop
