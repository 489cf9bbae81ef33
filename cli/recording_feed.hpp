#pragma once

#include <map>

#include "model/totals.hpp"
#include "recording/recording.hpp"

namespace kerntop {

// Some of a recording's frames.
class RecordingFeed : public Feed {
 public:
  RecordingFeed(Recording& recording, std::vector<size_t> frames, std::vector<SpecPtr> specs)
      : recording_(recording), frames_(std::move(frames)), specs_(std::move(specs)) {}

  [[nodiscard]] std::vector<SpecPtr> specs() const override { return specs_; }
  [[nodiscard]] bool live() const override { return false; }
  [[nodiscard]] std::string notice() const override { return recording_.damage(); }
  [[nodiscard]] size_t begin() const override { return 0; }
  [[nodiscard]] size_t end() const override { return frames_.size(); }
  [[nodiscard]] const Summary& summary(size_t index) const override {
    return recording_.summary(frames_[index]);
  }
  FramePtr frame(size_t index, const std::string& only_tab) override {
    return recording_.frame(frames_[index], only_tab);
  }

  FramePtr totals(const std::string& tab) override {
    FramePtr& known = totals_[tab];
    if (known) return known;
    Totals sum;
    for (const size_t index : frames_) {
      if (const FramePtr each = recording_.frame(index, tab)) sum.add(*each);
    }
    return known = sum.frame();
  }

 private:
  Recording& recording_;
  std::vector<size_t> frames_;
  std::vector<SpecPtr> specs_;
  std::map<std::string, FramePtr> totals_;
};

}  // namespace kerntop
