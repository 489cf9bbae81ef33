#pragma once

#include "model/snapshot.hpp"

namespace kerntop {

// What is known of a frame without unpacking it.
struct FrameSummary {
  int64_t time_ns = 0;
  int64_t interval_ns = 0;
  std::vector<Value> totals;  // Snapshot::total() of each tab
  bool has_events = false;
  // Collection began anew with this frame, so only the wall clock says how long after the last it came.
  bool resumes = false;
};

// Frames that can be asked for by number, which may take a while. It is used from one thread.
class FrameStore {
 public:
  FrameStore() = default;
  FrameStore(const FrameStore&) = delete;
  FrameStore& operator=(const FrameStore&) = delete;
  virtual ~FrameStore() = default;

  [[nodiscard]] virtual size_t begin() const = 0;
  [[nodiscard]] virtual size_t end() const = 0;
  [[nodiscard]] virtual const FrameSummary& summary(size_t index) const = 0;
  // Null if the frame is damaged or has been dropped. Given a tab's id, the frame may lack the others.
  virtual FramePtr frame(size_t index, const std::string& only_tab) = 0;
  // The totals since the start, if it keeps them as it goes.
  virtual FramePtr running_totals() { return nullptr; }
  // What has been found wrong with it so far.
  [[nodiscard]] virtual std::string damage() const { return {}; }
};

// The frame without the tabs that serve only to explain a process. Those are never stored.
inline FramePtr without_explaining_tabs(const FramePtr& frame) {
  auto kept = std::make_shared<Frame>(*frame);
  std::erase_if(kept->tabs, [](const SnapshotPtr& tab) { return tab->spec->presentation.only_to_explain; });
  return kept;
}

}  // namespace kerntop
