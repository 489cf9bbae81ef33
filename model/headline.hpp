#pragma once

#include "model/filter.hpp"

namespace kerntop {

// What the frame's tabs find wrong, the most urgent first. Each victim keeps only its deepest findings.
std::vector<Finding> findings(const Frame& frame, const Filter& filter);
// The first clause that a tab which explains the measure has about the victim, or nothing.
std::string evidence(const Frame& frame, const Filter& victim, const Measure& explained);

// One sentence on what is most wrong. Given frames in order, it stays with its subject for a few seconds
// instead of flipping between stalls of a like size.
class Headline {
 public:
  static constexpr int64_t kSteadyNs = 5 * kSecond;

  // Raw bytes. Empty if no tab that was collected has anything to say.
  std::string next(const Frame& frame, const Filter& filter);

 private:
  std::optional<uint64_t> subject_;
  int64_t outranked_ns_ = 0;  // how long another finding has been the more urgent
};

// The headline of a frame by itself.
inline std::string headline(const Frame& frame, const Filter& filter) {
  return Headline().next(frame, filter);
}

}  // namespace kerntop
