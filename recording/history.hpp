#pragma once

#include <deque>

#include "base/units.hpp"
#include "recording/packing.hpp"

namespace kerntop {

// Recent frames in memory. When they outgrow the budget, the oldest chunk goes. The budget may be smaller
// once they reach back more than ten minutes.
class History : public Archive {
 public:
  static constexpr size_t kBudgetBytes = 32 << 20U;
  static constexpr int64_t kRecentNs = 600 * kSecond;

  explicit History(std::vector<SpecPtr> known, size_t budget_bytes = kBudgetBytes)
      : Archive(std::move(known)), budget_bytes_(budget_bytes), long_budget_bytes_(budget_bytes) {}

  // Takes effect with the next frame.
  void set_budget(size_t bytes, size_t long_bytes) {
    budget_bytes_ = bytes;
    long_budget_bytes_ = long_bytes;
  }

  void add(PackedFrame frame) {
    bytes_ += size_of(frame);
    span_ns_ += frame.summary.interval_ns;
    frames_.push_back(std::move(frame));
    while (frames_.size() > frames_.back().position + size_t{1} && oldest_chunk_must_go()) {
      do {
        bytes_ -= size_of(frames_.front());
        span_ns_ -= frames_.front().summary.interval_ns;
        frames_.pop_front();
        ++begin_;
      } while (frames_.front().position != 0);
    }
  }

  [[nodiscard]] size_t begin() const { return begin_; }
  [[nodiscard]] size_t end() const { return begin_ + frames_.size(); }
  [[nodiscard]] size_t bytes() const { return bytes_; }
  [[nodiscard]] const FrameSummary& summary(size_t index) const { return frames_[index - begin_].summary; }

 private:
  static size_t size_of(const PackedFrame& frame) {
    constexpr size_t kAllocatorOverhead = 32;
    return sizeof frame + frame.payload.capacity() + frame.summary.totals.capacity() * sizeof(Value) +
           kAllocatorOverhead;
  }
  // There must be a chunk after it.
  [[nodiscard]] bool oldest_chunk_must_go() const {
    if (bytes_ > budget_bytes_) return true;
    if (bytes_ <= long_budget_bytes_) return false;
    int64_t left_ns = span_ns_;
    for (size_t index = 0; frames_[index].position == index; ++index)
      left_ns -= frames_[index].summary.interval_ns;
    return left_ns >= kRecentNs;
  }
  [[nodiscard]] uint32_t position(size_t index) const override { return frames_[index - begin_].position; }
  PackedFrame fetch(size_t index) override { return frames_[index - begin_]; }

  size_t budget_bytes_;
  size_t long_budget_bytes_;
  std::deque<PackedFrame> frames_;
  size_t begin_ = 0;
  size_t bytes_ = 0;
  int64_t span_ns_ = 0;
};

}  // namespace kerntop
