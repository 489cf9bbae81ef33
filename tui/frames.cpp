#include "tui/frames.hpp"

#include "model/totals.hpp"

namespace kerntop {
namespace {

std::function<double(FrameStore&, FramePtr&)> adding_up() {
  return [sum = std::make_shared<Totals>(), next = size_t{0}](FrameStore& store, FramePtr& result) mutable {
    if (next == 0) result = store.running_totals();
    if (result || store.end() == 0) return 1.0;
    if (const FramePtr frame = store.frame(next++, {})) sum->add(*frame);
    if (next == store.end()) result = sum->frame();
    return static_cast<double>(next) / static_cast<double>(store.end());
  };
}

}  // namespace

const FramePtr& Frames::at(size_t index) {
  const auto take_result = [&] {
    if (next_frame_.result() == nullptr) return;
    frame_ = *std::exchange(next_frame_, {}).result();
    index_ = next_index_;
  };
  take_result();
  // A held frame stays on the screen even when the feed has dropped it.
  if (index_ == index || (index < feed_.begin() && frame_)) {
    next_frame_ = {};
  } else if (index + 1 == feed_.end() && feed_.latest()) {
    next_frame_ = {};
    frame_ = feed_.latest();
    index_ = index;
  } else if (!next_frame_.sent() || next_index_ != index) {
    next_index_ = index;
    next_frame_ = {feed_, [index](FrameStore& store, FramePtr& frame) {
                     frame = store.frame(index, {});
                     return 1.0;
                   }};
    take_result();
  }
  return frame_;
}

const FramePtr& Frames::totals(bool follow) {
  const auto take_result = [&] {
    if (next_totals_.result() != nullptr) totals_ = *std::exchange(next_totals_, {}).result();
  };
  take_result();
  if (!next_totals_.sent() && totals_end_ != feed_.end() && (follow || !totals_)) {
    totals_end_ = feed_.end();
    next_totals_ = {feed_, adding_up()};
    take_result();
  }
  return totals_;
}

void Frames::drop_live_totals() {
  if (!feed_.live()) return;
  totals_ = nullptr;
  next_totals_ = {};
  totals_end_ = 0;
}

std::optional<double> Frames::totals_progress() const {
  return next_totals_.waiting() && !totals_ ? std::optional(next_totals_.progress()) : std::nullopt;
}

Pending<Past> Frames::past_before(size_t index) {
  constexpr size_t kMostFrames = 120;
  size_t first = std::min(index, feed_.end());
  const size_t end = first;
  for (int64_t age_ns = 0; first > feed_.begin() && end - first < kMostFrames && age_ns < Past::kLongestNs;
       --first)
    age_ns = saturating_sum(age_ns, feed_.summary(first - 1).interval_ns);
  if (first == end) return {};
  return {feed_, [first, end, next = first](FrameStore& store, Past& past) mutable {
            if (const FramePtr frame = store.frame(next++, {})) past.add(*frame);
            return static_cast<double>(next - first) / static_cast<double>(end - first);
          }};
}

const std::vector<Event>& Frames::events_up_to(size_t index) {
  constexpr size_t kMostFrames = 4;
  std::vector<size_t> wanted;
  int64_t age_ns = 0;
  for (size_t end = std::min(index + 1, feed_.end());
       end > feed_.begin() && age_ns <= kEventNs && wanted.size() < kMostFrames; --end) {
    if (feed_.summary(end - 1).has_events) wanted.insert(wanted.begin(), end - 1);
    age_ns = saturating_sum(age_ns, feed_.summary(end - 1).interval_ns);
  }
  if (wanted != std::exchange(event_frames_, wanted)) {
    next_events_ = {feed_, [wanted](FrameStore& store, std::vector<Event>& events) {
                      for (const size_t each : wanted) {
                        const FramePtr frame = store.frame(each, {});
                        for (Event& event : frame ? frame->events() : std::vector<Event>())
                          events.push_back(std::move(event));
                      }
                      return 1.0;
                    }};
  }
  if (next_events_.result() != nullptr) events_ = *std::exchange(next_events_, {}).result();
  return events_;
}

}  // namespace kerntop
