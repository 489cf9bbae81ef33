#pragma once

#include <optional>
#include <vector>

#include "base/units.hpp"

namespace kerntop {

struct Growth {
  Value gained = 0;
  int64_t span_ns = 0;

  [[nodiscard]] Value per_hour() const;
  // How long it takes to use up that much.
  [[nodiscard]] int64_t time_for_ns(Value room) const;
};

// The history of an amount, which tells steady growth from steps, bursts and growth that is levelling off.
class Trend {
 public:
  // A reading that is no later than the last one is ignored.
  void add(int64_t time_ns, Value value);
  // Over the longest recent stretch in which it was steady. Any rise between two readings counts as that.
  [[nodiscard]] std::optional<Growth> growth() const;
  [[nodiscard]] int64_t latest_ns() const { return readings_.empty() ? 0 : readings_.back().time_ns; }
  // When it last rose, or else was first read.
  [[nodiscard]] int64_t rose_ns() const { return rose_ns_; }

 private:
  struct Reading {
    int64_t time_ns;
    Value value;
  };

  [[nodiscard]] double value_at(int64_t time_ns) const;
  [[nodiscard]] std::optional<Growth> steady_over(int64_t span_ns) const;

  std::vector<Reading> readings_;
  int64_t rose_ns_ = 0;
};

}  // namespace kerntop
