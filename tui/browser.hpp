#pragma once

#include "findings/findings.hpp"
#include "tui/frames.hpp"
#include "tui/settings.hpp"
#include "tui/tree.hpp"

namespace kerntop {

// A digit, or beyond the ninth tab the first letter of its id.
inline char tab_key(size_t index, const TabSpec& spec) {
  return index < 9 ? static_cast<char>('1' + index) : spec.id[0];
}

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
  [[nodiscard]] char key_of(size_t index) const { return tab_key(index, *tabs_[index].spec); }
  Tab& tab() { return tabs_[current_]; }
  [[nodiscard]] size_t max_depth() const { return max_depth_; }

  // These are up to date with every change made so far. The frame may be null.
  Tree& tree();
  const FramePtr& frame();
  const Report& report();
  [[nodiscard]] const Past& past() const { return findings_.past(); }
  const std::vector<Event>& recent_events();
  [[nodiscard]] std::optional<double> totals_progress() const { return frames_.totals_progress(); }
  // The filter of the command line, with the user's on top.
  [[nodiscard]] Filter filter() const;

  // Call after changing a Tab.
  void invalidate() { stale_ = true; }
  void take_news();

  void open_tab(size_t index);
  void toggle_collecting();
  void sort_by(size_t column);
  void step_sort(int step);
  // Opens the first tab that claims the key, the current one if it can, and sorts it.
  bool sort_by_key(char key);
  void group_by(std::vector<size_t> levels);

  const Filter& typed_filter() { return typed_; }
  void set_typed_filter(Filter filter);
  // Opens the tab that explains the selected row. False if there is none.
  bool explain_selection();
  // Opens the lead's tab through its filter. False if there is no such tab.
  bool follow(const Lead& lead);
  // Undoes either of those. False if there is nothing to undo.
  bool go_back();

  // The frame that has been asked for, if there is any, and the one that is shown until it has come.
  [[nodiscard]] std::optional<size_t> position() const;
  std::optional<size_t> shown_position();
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
  void leave_separate_table();

  Feed& feed_;
  Filter base_;
  Filter typed_;
  size_t max_depth_;
  std::vector<Tab> tabs_;
  size_t current_ = 0;
  std::vector<std::pair<size_t, Filter>> trail_;  // the tabs and filters that led here
  std::optional<size_t> held_;
  bool stale_ = true;
  bool has_news_ = false;
  Frames frames_;
  FramePtr frame_;
  Findings findings_;
  std::optional<size_t> reported_;  // the frame that it had last
  Pending<Past> past_;
  std::optional<Report> report_;
};

}  // namespace kerntop
