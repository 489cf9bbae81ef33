#pragma once

#include <string_view>

#include "base/handles.hpp"

struct kbuffer;

namespace kerntop {

// Walks the events in one page of this kernel's trace ring buffer. libtraceevent trusts the lengths in it,
// so a page from a file has no place here.
class SubBuffer {
 public:
  SubBuffer();

  // The page must outlive the walk. An empty one ends it.
  void load(std::string_view page);
  // Moves to the next event. False at the end.
  bool next();

  // Whether the kernel overwrote events just before these.
  [[nodiscard]] bool follows_gap() const { return follows_gap_; }
  [[nodiscard]] int64_t time_ns() const { return static_cast<int64_t>(time_ns_); }
  [[nodiscard]] std::string_view event() const { return event_; }
  // The events in all pages so far, those that next() has yet to reach too.
  [[nodiscard]] int64_t events_loaded() const;

 private:
  static void release(kbuffer* walker);

  Owned<kbuffer, release> walker_;
  std::string_view page_;
  std::string_view event_;
  unsigned long long time_ns_ = 0;
  int64_t walked_before_ = 0;
  int64_t walked_here_ = 0;
  bool follows_gap_ = false;
};

}  // namespace kerntop
