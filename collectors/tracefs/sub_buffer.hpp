#pragma once

#include <string_view>
#include <vector>

#include "base/handles.hpp"
#include "collectors/tracefs/event_decoder.hpp"

struct kbuffer;

namespace kerntop {

// Walks the events in one page of this kernel's trace ring buffer. libtraceevent trusts the lengths in it,
// so a page from a file has no place here.
class SubBuffer {
 public:
  SubBuffer();

  // The page must outlive the walk. An empty one ends it.
  void load(std::string_view page);
  // Tells the decoder of the page's events, so that their cache misses overlap.
  void announce_to(EventDecoder& decoder) const {
    for (const Entry& entry : entries_) decoder.expect(entry.bytes);
  }
  // Moves to the next event. False at the end.
  bool next() {
    if (next_ == entries_.size()) return false;
    ++next_;
    return true;
  }

  // Whether the kernel overwrote events just before these.
  [[nodiscard]] bool follows_gap() const { return follows_gap_; }
  // These two are of the event that next() has moved to.
  [[nodiscard]] int64_t time_ns() const { return entries_[next_ - 1].time_ns; }
  [[nodiscard]] std::string_view event() const { return entries_[next_ - 1].bytes; }
  // The events in all pages so far, those that next() has yet to reach too.
  [[nodiscard]] int64_t events_loaded() const { return loaded_; }

 private:
  struct Entry {
    int64_t time_ns = 0;
    std::string_view bytes;
  };

  static void release(kbuffer* walker);

  Owned<kbuffer, release> walker_;
  std::vector<Entry> entries_;
  size_t next_ = 0;
  int64_t loaded_ = 0;
  bool follows_gap_ = false;
};

}  // namespace kerntop
