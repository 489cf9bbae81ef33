#pragma once

#include <deque>

#include "collectors/tabs/sockets/trouble.hpp"

namespace kerntop {

// Judges loss on the way in, where the sender may be on another machine. A lost segment leaves a gap before
// those that follow it, until it is sent again. A gap that opens and closes between two looks is not counted.
class GapWatch {
 public:
  explicit GapWatch(int64_t now_ns) : steps_{{now_ns}}, stirred_ns_(now_ns) {}

  // `before` is from the last look.
  void update(const Socket& before, const Socket& socket, int64_t now_ns);

  [[nodiscard]] std::optional<Symptom> symptom(bool is_client) const;
  [[nodiscard]] Value lost_ns() const { return steps_.back().lost_ns - steps_.front().lost_ns; }
  // When a segment last came out of order.
  [[nodiscard]] int64_t stirred_ns() const { return stirred_ns_; }

 private:
  // The totals at a look.
  struct Step {
    int64_t time_ns = 0;
    Value lost_ns = 0;
    Value gaps = 0;
    Value segments = 0;
  };

  std::deque<Step> steps_;
  int64_t stirred_ns_;
  Value silent_ns_ = 0;  // with a gap open, since the last segment
};

}  // namespace kerntop
