#pragma once

#include <deque>

#include "tui/app.hpp"

// A feed and a screen for testing the TUI without threads or a terminal.
namespace kerntop::rig {

// Runs its jobs at once or, while `holds_jobs`, only when work() is called.
class FixedFeed : public Feed {
 public:
  explicit FixedFeed(const std::vector<Frame>& frames) {
    for (const Frame& frame : frames) store_.add(frame);
  }

  [[nodiscard]] std::vector<SpecPtr> specs() const override { return store_.frames[0]->specs(); }
  [[nodiscard]] bool live() const override { return false; }
  [[nodiscard]] std::string notice() const override { return {}; }
  [[nodiscard]] size_t begin() const override { return 0; }
  [[nodiscard]] size_t end() const override { return store_.end(); }
  [[nodiscard]] const FrameSummary& summary(size_t index) const override { return store_.summary(index); }
  [[nodiscard]] FramePtr latest() const override { return store_.frames.back(); }

  void send(std::shared_ptr<StoreJob> job) override {
    jobs_.emplace_back(job);
    if (!holds_jobs) work(SIZE_MAX);
  }

  void work(size_t steps) {
    for (; steps > 0 && !jobs_.empty(); --steps) {
      const auto job = jobs_.front().lock();
      if (!job || job->step(store_)) jobs_.pop_front();
    }
  }

  [[nodiscard]] size_t frames_read() const { return store_.reads; }

  bool holds_jobs = false;

 private:
  struct Store : FrameStore {
    void add(const Frame& frame) {
      frames.push_back(std::make_shared<Frame>(frame));
      summaries.push_back({frame.time_ns, frame.interval_ns, {}, !frame.events().empty()});
      for (const SnapshotPtr& tab : frame.tabs) summaries.back().totals.push_back(tab->total());
    }
    [[nodiscard]] size_t begin() const override { return 0; }
    [[nodiscard]] size_t end() const override { return frames.size(); }
    [[nodiscard]] const FrameSummary& summary(size_t index) const override { return summaries[index]; }
    FramePtr frame(size_t index, const std::string& /*only_tab*/) override {
      ++reads;
      return frames[index];
    }

    std::vector<FramePtr> frames;
    std::vector<FrameSummary> summaries;
    size_t reads = 0;
  };

  Store store_;
  std::deque<std::weak_ptr<StoreJob>> jobs_;
};

inline std::string text_of(const Lines& lines) {
  std::string text;
  for (const Line& line : lines) {
    for (const Line::Span& span : line.spans()) text += span.text;
    text += "\n";
  }
  return text;
}

// Types its keys one at a time, and then stops.
class ScriptedScreen : public Screen {
 public:
  ScriptedScreen(const std::u32string& keys, Size size) : keys_(keys.begin(), keys.end()), size_(size) {}

  [[nodiscard]] Abilities abilities() const override { return {Charset::utf8, true}; }
  [[nodiscard]] Size size() const override { return size_; }
  void draw(const Lines& lines, bool /*fully*/) override { shown = text_of(lines); }

  Event wait(int /*wake_fd*/) override {
    has_key_ = !keys_.empty();
    return has_key_ ? Event::wake : Event::stop;
  }

  std::optional<KeyPress> read_key() override {
    if (!std::exchange(has_key_, false)) return std::nullopt;
    const KeyPress press{keys_.front()};
    keys_.pop_front();
    return press;
  }

  std::string shown;

 private:
  std::deque<char32_t> keys_;
  Size size_;
  bool has_key_ = false;
};

// What the screen shows after these keys.
inline std::string screen_after(const std::vector<Frame>& frames, const std::u32string& keys,
                                Size size = {80, 24}, const TuiSettings& settings = {}) {
  FixedFeed feed(frames);
  ScriptedScreen screen(keys, size);
  run_tui(screen, feed, settings);
  return screen.shown;
}

}  // namespace kerntop::rig
