#pragma once

#include <string_view>

#include "base/bytes.hpp"

namespace kerntop {

// Walks the events in one page of a trace ring buffer, from a 64-bit kernel of this byte order.
// libtraceevent's kbuffer does the same, but trusts the lengths that it reads.
class SubBuffer {
 public:
  SubBuffer() = default;

  explicit SubBuffer(std::string_view page) {
    constexpr size_t kHeader = 16;
    constexpr uint64_t kMissedEvents = 1U << 31U;
    constexpr uint64_t kLengthMask = (1U << 27U) - 1;
    if (page.size() < kHeader) return;
    time_ns_ = load<uint64_t>(page.data());
    const auto commit = load<uint64_t>(page.data() + 8);
    follows_gap_ = (commit & kMissedEvents) != 0;
    rest_ = page.substr(kHeader, commit & kLengthMask);
  }

  // Whether the kernel overwrote events just before these.
  [[nodiscard]] bool follows_gap() const { return follows_gap_; }
  [[nodiscard]] int64_t time_ns() const { return static_cast<int64_t>(time_ns_); }
  [[nodiscard]] std::string_view event() const { return event_; }

  // Moves to the next event. False at the end, or at a length that does not fit.
  bool next() {
    while (rest_.size() >= 8) {
      const auto header = load<uint32_t>(rest_.data());
      const uint32_t type = header & 31U;
      const uint64_t delta = header >> 5U;
      const uint64_t word = load<uint32_t>(rest_.data() + 4);
      if (type == kTimeExtend || type == kTimeStamp) {
        constexpr uint64_t kUnstampedBits = ~uint64_t{0} << 59U;
        time_ns_ = (type == kTimeExtend ? time_ns_ : time_ns_ & kUnstampedBits) + (word << 27U) + delta;
        rest_.remove_prefix(8);
        continue;
      }
      const bool sized_by_type = type != kLongEvent && type != kPadding;
      const uint64_t length = 4 + (sized_by_type ? uint64_t{type} * 4 : word);
      if (length < 8 || length > rest_.size() || (type == kPadding && delta == 0)) break;
      time_ns_ += delta;
      const size_t start = sized_by_type ? 4 : 8;
      event_ = {rest_.data() + start, length - start};
      rest_.remove_prefix(length);
      if (type != kPadding) return true;
    }
    rest_ = {};
    return false;
  }

 private:
  enum Type : uint32_t { kLongEvent = 0, kPadding = 29, kTimeExtend = 30, kTimeStamp = 31 };

  std::string_view rest_;
  std::string_view event_;
  uint64_t time_ns_ = 0;
  bool follows_gap_ = false;
};

}  // namespace kerntop
