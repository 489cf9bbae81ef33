#include "collectors/resources/trend.hpp"

#include <algorithm>

namespace kerntop {

Value Growth::per_hour() const {
  constexpr double kHourNs = 3600.0 * kSecond;
  return static_cast<Value>(
      std::min(static_cast<double>(gained) * kHourNs / static_cast<double>(span_ns), 1e18));
}

int64_t Growth::time_for_ns(Value room) const {
  const double spans = static_cast<double>(std::max<Value>(room, 0)) / static_cast<double>(gained);
  return static_cast<int64_t>(std::min(spans * static_cast<double>(span_ns), 1e18));
}

void Trend::add(int64_t time_ns, Value value) {
  constexpr size_t kMostReadings = 64;
  if (time_ns <= latest_ns()) return;
  if (readings_.empty() || value > readings_.back().value) rose_ns_ = time_ns;
  readings_.push_back({time_ns, value});
  if (readings_.size() <= kMostReadings) return;
  // The older a reading is, the further it may be from its neighbours.
  const auto closeness = [&](size_t index) {
    return static_cast<double>(time_ns - readings_[index].time_ns) /
           static_cast<double>(readings_[index + 1].time_ns - readings_[index - 1].time_ns);
  };
  size_t spare = 1;
  for (size_t index = 2; index + 1 < readings_.size(); ++index) {
    if (closeness(index) > closeness(spare)) spare = index;
  }
  readings_.erase(readings_.begin() + static_cast<ptrdiff_t>(spare));
}

double Trend::value_at(int64_t time_ns) const {
  const auto after = std::ranges::lower_bound(readings_, time_ns, {}, &Reading::time_ns);
  if (after == readings_.begin()) return static_cast<double>(after->value);
  const Reading& before = *std::prev(after);
  const double part =
      static_cast<double>(time_ns - before.time_ns) / static_cast<double>(after->time_ns - before.time_ns);
  return static_cast<double>(before.value) + part * static_cast<double>(after->value - before.value);
}

std::optional<Growth> Trend::steady_over(int64_t span_ns) const {
  // Each third of the stretch must have at least this part of an even share of the rise.
  constexpr double kLeastShare = 0.4;
  constexpr int kParts = 3;
  const int64_t end_ns = latest_ns();
  const double gained = value_at(end_ns) - value_at(end_ns - span_ns);
  if (gained < 1) return std::nullopt;
  for (int part = 0; part < kParts; ++part) {
    const double rise =
        value_at(end_ns - span_ns * part / kParts) - value_at(end_ns - span_ns * (part + 1) / kParts);
    if (rise < gained / kParts * kLeastShare) return std::nullopt;
  }
  return Growth{static_cast<Value>(gained), span_ns};
}

std::optional<Growth> Trend::growth() const {
  constexpr int64_t kLongestNs = 6 * 3600 * kSecond;
  constexpr int64_t kShortestNs = 4 * kSecond;
  // After this long without a rise it has stopped, whatever it did before.
  constexpr int64_t kStoppedNs = 30 * kSecond;
  if (readings_.size() < 2 || latest_ns() - rose_ns_ > kStoppedNs) return std::nullopt;
  // Once there are more readings, a stretch must have four of them, or one step would pass.
  const size_t earliest = readings_.size() > 4 ? readings_.size() - 4 : 0;
  const int64_t whole_ns = std::min(latest_ns() - readings_.front().time_ns, kLongestNs);
  const int64_t least_ns =
      std::min(std::max(kShortestNs, latest_ns() - readings_[earliest].time_ns), whole_ns);
  for (int64_t span_ns = whole_ns; span_ns >= least_ns; span_ns = span_ns * 2 / 3) {
    if (const auto steady = steady_over(span_ns)) return steady;
  }
  return std::nullopt;
}

}  // namespace kerntop
