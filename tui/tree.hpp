#pragma once

#include "model/view.hpp"

namespace kerntop {

// A view as a list of lines, with what is unfolded and what is selected. Both follow rows by their
// identity from one view to the next.
class Tree {
 public:
  struct Entry {
    View::Row row;    // View::kRoot for the line that stands for the rows with nothing to report
    uint32_t parent;  // an index into entries(), or kTop
    bool open;
    bool last;  // of its parent's children
  };
  static constexpr uint32_t kTop = UINT32_MAX;

  void show(SnapshotPtr snapshot, Query query);
  void clear();
  // Forgets the folds and the selection, and unfolds that many levels.
  void reset(int open_levels);

  [[nodiscard]] View* view() { return view_ ? &*view_ : nullptr; }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] size_t selected() const { return selected_; }
  // Nothing if there is no row, or the selection is on the line for those with nothing to report.
  [[nodiscard]] std::optional<View::Row> selected_row() const;
  [[nodiscard]] size_t idle_rows() const { return idle_rows_; }
  // Whether one of the tab's parts has had a value in any view so far.
  [[nodiscard]] bool has_told(size_t measure) const { return measure < told_.size() && told_[measure]; }
  // Whether any process in the snapshot has a command line.
  [[nodiscard]] bool has_commands() const { return has_commands_; }
  [[nodiscard]] View::Row parent_row(size_t entry) const {
    return entries_[entry].parent == kTop ? View::kRoot : entries_[entries_[entry].parent].row;
  }

  void select(size_t entry);
  void move(ptrdiff_t lines);
  // Until the user picks a row, the selection stays on the top line.
  void pin() { select(selected_); }
  void set_open(bool open);
  // Folds the selected row or, if it is folded, goes to its parent.
  void fold_or_ascend();
  void toggle_all();
  // Scrolls so that the selection is within `height` lines, and returns the first of them.
  size_t scroll_into(size_t height);

 private:
  void flatten();
  void note_telling_measures();
  // Marks the top-level rows that have nothing to report, if there are several, and counts them.
  std::vector<bool> find_idle_rows();
  [[nodiscard]] uint64_t identity(size_t entry) const;

  std::optional<View> view_;
  std::vector<Entry> entries_;
  int open_levels_ = 0;
  FlatMap<bool> folds_;  // by identity, where the user has chosen
  std::optional<uint64_t> selection_;
  size_t selected_ = 0;
  size_t top_ = 0;
  size_t idle_rows_ = 0;
  std::vector<bool> told_;
  bool has_commands_ = false;
};

}  // namespace kerntop
