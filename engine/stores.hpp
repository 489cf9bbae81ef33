#pragma once

#include "model/totals.hpp"
#include "recording/history.hpp"
#include "recording/recording.hpp"

namespace kerntop {

// Frames as they arrive: packed for rewinding, and added up.
class HistoryStore : public FrameStore {
 public:
  HistoryStore(std::vector<SpecPtr> specs, Totals::Size totals)
      : history_(std::move(specs)), totals_(totals) {}

  void add(const FramePtr& frame) {
    const FramePtr kept = without_explaining_tabs(frame);
    totals_.add(*kept);
    history_.add(packer_.pack(*kept));
  }
  void set_budget(size_t bytes, size_t long_bytes) { history_.set_budget(bytes, long_bytes); }

  [[nodiscard]] size_t begin() const override { return history_.begin(); }
  [[nodiscard]] size_t end() const override { return history_.end(); }
  [[nodiscard]] const FrameSummary& summary(size_t index) const override { return history_.summary(index); }
  FramePtr frame(size_t index, const std::string& only_tab) override {
    return index >= begin() && index < end() ? history_.unpack(index, only_tab) : nullptr;
  }
  FramePtr running_totals() override { return totals_.empty() ? nullptr : totals_.frame(); }

 private:
  History history_;
  FramePacker packer_;
  Totals totals_;
};

// Some of a recording's frames.
class RecordingStore : public FrameStore {
 public:
  RecordingStore(std::unique_ptr<Recording> recording, std::vector<size_t> frames)
      : recording_(std::move(recording)), frames_(std::move(frames)) {}

  [[nodiscard]] size_t begin() const override { return 0; }
  [[nodiscard]] size_t end() const override { return frames_.size(); }
  [[nodiscard]] const FrameSummary& summary(size_t index) const override {
    return recording_->summary(frames_[index]);
  }
  FramePtr frame(size_t index, const std::string& only_tab) override {
    return recording_->frame(frames_[index], only_tab);
  }
  [[nodiscard]] std::string damage() const override { return recording_->damage(); }

 private:
  std::unique_ptr<Recording> recording_;
  std::vector<size_t> frames_;
};

}  // namespace kerntop
