#pragma once

#include "findings/inquiry.hpp"
#include "findings/ranking.hpp"

namespace kerntop {

// Runs the rules on frames that it is given in order. It reads frames only, so a recording gives what the
// live run gave, and gains from the rules of later releases.
class Findings {
 public:
  explicit Findings(Past past = Past()) : past_(std::move(past)) {}

  [[nodiscard]] const Past& past() const { return past_; }
  Report next(const Frame& frame, const Filter& filter);

 private:
  struct Seen {
    int64_t since_ns = 0;
    int64_t last_ns = 0;
  };

  void date(std::vector<Finding>& findings, const Frame& frame);

  Past past_;
  SteadyFirst steady_;
  FlatMap<Seen> seen_;
};

// The report on a frame by itself.
inline Report report_on(const Frame& frame, const Filter& filter = {}) {
  return Findings().next(frame, filter);
}

}  // namespace kerntop
