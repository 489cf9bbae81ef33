#pragma once

#include "model/feed.hpp"
#include "tui/tree.hpp"

namespace kerntop {

struct TuiSettings {
  Preferences preferences;
  std::string first_tab;
  bool cumulative = false;
  bool from_start = false;  // open at the first frame, not the latest
};

// What the user is looking at: which tab, at what time, through which filter.
class Browser {
 public:
  struct Tab {
    SpecPtr spec;
    std::vector<size_t> levels;
    size_t sort = 0;
    bool descending = true;
    bool cumulative = false;
    bool cumulative_when_live = false;  // it was, until the user went back in time
    bool total_is_counter = false;
    bool stopped = false;  // by the user, so that opening it does not start it again
    Tree tree;
  };

  Browser(Feed& feed, const TuiSettings& settings);

  Feed& feed() { return feed_; }
  [[nodiscard]] const std::vector<Tab>& tabs() const { return tabs_; }
  [[nodiscard]] size_t tab_index() const { return current_; }
  Tab& tab() { return tabs_[current_]; }
  [[nodiscard]] size_t max_depth() const { return max_depth_; }

  // These are up to date with every change made so far. The frame may be null.
  Tree& tree();
  const FramePtr& frame();
  const std::string& headline();
  // The filter of the command line, with the user's on top.
  [[nodiscard]] Filter filter() const;

  // Call after changing a Tab, or when the feed has news.
  void invalidate() { stale_ = true; }
  void take_news();

  void open_tab(size_t index);
  void toggle_collecting();
  void sort_by(size_t column);
  void step_sort(int step);
  // Opens the first tab that claims the key, the current one if it can, and sorts it.
  bool sort_by_key(char key);
  void group_by(std::vector<size_t> levels);
  void next_grouping();

  const Filter& typed_filter() { return typed_; }
  void set_typed_filter(Filter filter);
  // Opens the tab that explains the selected row's largest stall. False if it has none.
  bool explain_selection();
  // Undoes explain_selection(). False if there is nothing to undo.
  bool go_back();

  // The frame shown, if there is any.
  [[nodiscard]] std::optional<size_t> position() const;
  [[nodiscard]] bool held() const { return held_.has_value(); }
  void toggle_hold();
  void seek(size_t index);
  void step(ptrdiff_t frames);
  void follow_latest();
  // The tab's total in that frame, per second if it is a counter; negative if it was not collected.
  [[nodiscard]] double level_at(size_t index) const;
  void seek_peak(size_t begin, size_t end);

 private:
  void refresh();

  Feed& feed_;
  Filter base_;
  Filter typed_;
  size_t max_depth_;
  std::vector<Tab> tabs_;
  size_t current_ = 0;
  std::optional<size_t> explained_from_;
  std::optional<size_t> held_;
  bool stale_ = true;
  FramePtr interval_;
  size_t interval_index_ = SIZE_MAX;
  FramePtr totals_;
  FramePtr frame_;
  std::optional<std::string> headline_;
};

}  // namespace kerntop
