#pragma once

#include "tui/canvas.hpp"
#include "tui/tree.hpp"

namespace kerntop {

// Draws a tree as a table: names, as many measures as fit, and a bar.
class Table {
 public:
  struct Options {
    size_t width;
    Charset charset;
    size_t max_depth;
    bool rates;  // counts and bytes per second
  };

  // The tree must have a view.
  Table(Tree& tree, const Options& options);

  [[nodiscard]] Line heading() const;
  Line row(size_t entry);
  // What the letters of a stacked bar mean.
  [[nodiscard]] Line legend() const;
  // The sort column under that column of the screen, for each column of the screen.
  [[nodiscard]] std::vector<std::optional<size_t>> sort_columns() const;

 private:
  struct Column {
    size_t measure;
    std::string title;
    size_t width;
  };

  void lay_out();
  [[nodiscard]] bool is_rate(const Measure& measure) const;
  [[nodiscard]] std::string sort_mark(size_t column) const;
  Line name(size_t entry);
  Line stacked_bar(View::Row row);

  Tree& tree_;
  View& view_;
  Options options_;
  size_t bar_measure_;
  bool stacked_;
  std::vector<Column> columns_;
  size_t name_width_ = 0;
  size_t share_width_ = 0;
  size_t bar_width_ = 0;
};

}  // namespace kerntop
