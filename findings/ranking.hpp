#pragma once

#include "findings/finding.hpp"

namespace kerntop {

// A stall below this part of the interval is the normal friction of a working machine.
constexpr double kFriction = 0.05;

// The one ranking. Harm comes first; among findings of one harm, this decides.
double weight_of(const Finding& finding);
// Merges findings of one id, and puts the most urgent first.
void rank(std::vector<Finding>& findings);

// Given rankings in order, keeps the first finding in its place for a few seconds, instead of flipping
// between findings of a like size.
class SteadyFirst {
 public:
  static constexpr int64_t kSteadyNs = 5 * kSecond;

  void apply(std::vector<Finding>& ranked, int64_t interval_ns);

 private:
  std::optional<uint64_t> first_;
  int64_t outranked_ns_ = 0;  // how long another finding has been the more urgent
};

}  // namespace kerntop
