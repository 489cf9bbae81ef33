#pragma once

#include "findings/inquiry.hpp"
#include "model/feed.hpp"

namespace kerntop {

// Fetches what the screen is to show from a feed, without ever waiting. Until something has come, its
// predecessor stands in.
class Frames {
 public:
  // How long an event stays on the screen.
  static constexpr int64_t kEventNs = 60 * kSecond;

  explicit Frames(Feed& feed) : feed_(feed) {}

  const FramePtr& at(size_t index);
  // The number of the frame that at() last gave.
  [[nodiscard]] std::optional<size_t> index() const { return index_; }
  // With `follow`, totals that new frames have outdated are fetched again.
  const FramePtr& totals(bool follow);
  // Totals that nobody looks at would only take up memory.
  void drop_live_totals();
  // The events of the minute up to that frame, oldest first.
  const std::vector<Event>& events_up_to(size_t index);

  // What the findings' rules may look back over from that frame.
  Pending<Past> past_before(size_t index);

  // The part of the totals that has been added up, while that takes a noticeable time.
  [[nodiscard]] std::optional<double> totals_progress() const;

 private:
  Feed& feed_;

  FramePtr frame_;
  std::optional<size_t> index_;
  Pending<FramePtr> next_frame_;
  size_t next_index_ = 0;

  FramePtr totals_;
  Pending<FramePtr> next_totals_;
  size_t totals_end_ = 0;

  std::vector<Event> events_;
  Pending<std::vector<Event>> next_events_;
  std::vector<size_t> event_frames_;
};

}  // namespace kerntop
