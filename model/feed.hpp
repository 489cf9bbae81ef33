#pragma once

#include "model/snapshot.hpp"

namespace kerntop {

// Frames in time order, live or from a file, as the TUI sees them. Frames keep their numbers when older
// ones are dropped. Used from one thread.
class Feed {
 public:
  // What is known of a frame without unpacking it.
  struct Summary {
    int64_t time_ns = 0;
    int64_t interval_ns = 0;
    std::vector<Value> totals;  // Snapshot::total() of each tab
    bool has_events = false;
    // Collection began anew with this frame, so only the wall clock says how long after the last it came.
    bool resumes = false;
  };

  Feed() = default;
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  virtual ~Feed() = default;

  [[nodiscard]] virtual std::vector<SpecPtr> specs() const = 0;
  [[nodiscard]] virtual bool live() const = 0;

  // Readable when update() has something to do; -1 if that never happens.
  [[nodiscard]] virtual int wake_fd() const { return -1; }
  virtual void update() {}
  // The run has reached a limit that the user set.
  [[nodiscard]] virtual bool over() const { return false; }
  // Progress or trouble, for the status line.
  [[nodiscard]] virtual std::string notice() const = 0;

  [[nodiscard]] virtual size_t begin() const = 0;
  [[nodiscard]] virtual size_t end() const = 0;
  [[nodiscard]] virtual const Summary& summary(size_t index) const = 0;
  // Null if the frame is damaged. Given a tab's id, the frame may lack the others.
  virtual FramePtr frame(size_t index, const std::string& only_tab) = 0;
  // Totals over the whole capture so far, with at least that tab. Null before the first frame.
  virtual FramePtr totals(const std::string& tab) = 0;

  // These act only on a live feed.
  [[nodiscard]] virtual bool collecting(size_t /*tab*/) const { return true; }
  virtual void set_collecting(size_t /*tab*/, bool /*on*/) {}
  virtual void set_interval(int64_t /*interval_ns*/) {}
};

}  // namespace kerntop
