#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kerntop {

// A measure's value: never negative, or kUnknown.
using Value = int64_t;
constexpr Value kUnknown = -1;

// The numbers of these two enums are part of the recording format.
enum class Unit : uint8_t { count, bytes, nanoseconds };
enum class Rule : uint8_t {
  sum,
  latest,  // across time: the newer value, and 0 for a fact that is gone
  max,
  min,
  distinct,    // across rows: the number of different threads
  percentile,  // from the merged histograms
};

struct Measure {
  std::string id;
  std::string title;
  std::string help;
  Unit unit = Unit::count;
  Rule across_rows = Rule::sum;
  Rule across_time = Rule::sum;
  int rank = 0;     // a narrow screen drops the highest ranks first
  int percent = 0;  // for Rule::percentile
  char symbol = 0;  // its letter, if it is a part of the tab's stacked bar
  // The tabs that say more about this part, the best first.
  std::vector<std::string> explained_by;

  [[nodiscard]] bool is_counter() const { return across_time == Rule::sum; }
};

// Everything that the views, the screen and the writers know about a tab.
struct TabSpec {
  std::string id;
  std::string title;
  std::string help;
  // Begins with process, comm and cgroup, then thread where the tab has it.
  std::vector<std::string> dimensions;
  std::vector<Measure> measures;
  std::vector<std::string> levels;
  std::string sort;
  std::string histogram;  // what the facts' histograms measure; empty if they have none
  bool streams = false;   // costly, so the TUI collects it only on demand
  bool opens_cumulative = false;
  int open_levels = 0;  // levels that the TUI unfolds at first

  [[nodiscard]] std::optional<size_t> dimension(std::string_view dimension_id) const;
  [[nodiscard]] std::optional<size_t> measure(std::string_view measure_id) const;
  // Nothing, unless the tab has them all.
  [[nodiscard]] std::optional<std::vector<size_t>> resolve(const std::vector<std::string>& ids) const;
  [[nodiscard]] bool stacked() const;
};

using SpecPtr = std::shared_ptr<const TabSpec>;

enum TaskDimension : size_t { kProcess, kComm, kCgroup, kThread };

constexpr Value saturating_sum(Value left, Value right) {
  constexpr Value kLargest = std::numeric_limits<Value>::max();
  return left > kLargest - right ? kLargest : left + right;
}

// A sum covers what is known, but stays unknown rather than pass for 0.
constexpr Value combine(Rule rule, Value left, Value right) {
  switch (rule) {
    case Rule::sum:
      if (left == kUnknown || right == kUnknown)
        return left > 0 || right > 0 ? std::max(left, right) : kUnknown;
      return saturating_sum(left, right);
    case Rule::latest:
      return right;
    case Rule::min:
      if (left != kUnknown && right != kUnknown) return std::min(left, right);
      return std::max(left, right);
    default:
      return std::max(left, right);
  }
}

}  // namespace kerntop
