#pragma once

#include <deque>

#include "recording/packing.hpp"

namespace kerntop {

// Recent frames in memory. When they outgrow the budget, the oldest chunk goes.
class History : public Archive {
 public:
  static constexpr size_t kBudgetBytes = 32 << 20U;

  explicit History(std::vector<SpecPtr> known, size_t budget_bytes = kBudgetBytes)
      : Archive(std::move(known)), budget_bytes_(budget_bytes) {}

  // Takes effect with the next frame.
  void set_budget(size_t bytes) { budget_bytes_ = bytes; }

  void add(PackedFrame frame) {
    bytes_ += size_of(frame);
    frames_.push_back(std::move(frame));
    while (bytes_ > budget_bytes_ && frames_.size() > frames_.back().position + size_t{1}) {
      do {
        bytes_ -= size_of(frames_.front());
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
  [[nodiscard]] uint32_t position(size_t index) const override { return frames_[index - begin_].position; }
  PackedFrame fetch(size_t index) override { return frames_[index - begin_]; }

  size_t budget_bytes_;
  std::deque<PackedFrame> frames_;
  size_t begin_ = 0;
  size_t bytes_ = 0;
};

}  // namespace kerntop
