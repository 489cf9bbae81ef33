#pragma once

#include <functional>

#include "tui/canvas.hpp"
#include "tui/tree.hpp"

namespace kerntop {

// Draws a tree as a table: names, as many columns as fit, and a bar.
class Table {
 public:
  struct Options {
    size_t width;
    Abilities abilities;
    size_t max_depth;
    bool rates;  // counts and bytes per second
    bool has_selection = true;
  };

  // The tree must have a view, which is of a tab of that frame.
  Table(Tree& tree, const Frame& frame, const Options& options);

  // Also says how many rows are out of sight.
  [[nodiscard]] Line heading(size_t rows_above, size_t rows_below) const;
  Line row(size_t entry);
  // What the parts of a stacked bar are.
  [[nodiscard]] Line legend() const;
  // The sort column under that column of the screen, for each column of the screen.
  [[nodiscard]] std::vector<std::optional<size_t>> sort_columns() const;

 private:
  // Columns stand in this order, whatever order they were given room in.
  enum class Place { identity, measures, largest_part, lookup, command };

  struct Column {
    Place place;
    std::string title;
    size_t width;  // with the space before it
    std::optional<size_t> measure;
    std::function<std::string(View::Row)> text;  // for one that is no measure
  };

  void lay_out();
  // Each adds a column, if there is room.
  bool add(Column column);
  bool add_measure(size_t measure);
  void add_largest_part();
  void add_measures();
  void add_identity(std::string_view dimension, size_t width);
  void add_lookup();
  void add_command();

  [[nodiscard]] bool is_rate(const Measure& measure) const;
  [[nodiscard]] bool is_part(size_t measure) const;
  [[nodiscard]] std::string title_of(size_t measure) const;
  [[nodiscard]] std::string sort_mark(size_t column) const;
  [[nodiscard]] std::string part_mark(const Measure& part) const;
  Line name(size_t entry);
  Line stacked_bar(View::Row row);

  Tree& tree_;
  View& view_;
  const Frame& frame_;
  Options options_;
  Charset charset_;
  size_t bar_measure_;
  bool stacked_;
  std::vector<Column> columns_;
  size_t name_width_ = 0;
  size_t share_width_ = 0;
  size_t bar_width_ = 0;
  size_t spare_ = 0;
};

}  // namespace kerntop
