#pragma once

#include "model/view.hpp"

// What can be said of a row beyond its own label and values. All text is raw bytes.
namespace kerntop {

// The label that all of a row's facts share in that dimension, or null.
LabelPtr shared_by_all(const View& view, View::Row row, std::string_view dimension);
// The label in that dimension of the row's largest fact, or null.
LabelPtr of_largest_fact(const View& view, View::Row row, size_t dimension);
// The row's container or user, or nothing. A culprit's row has the culprit's own, never that of its victims.
std::string identity_of(const View& view, View::Row row, std::string_view dimension);
// Empty unless the row is all of one process, whose command line is known.
std::string command_of(const View& view, View::Row row);
// The row's caption, with what tells it from its siblings where that alone does not.
std::string row_name(View& view, View::Row row, View::Row parent, size_t max_depth);
// The largest of the tab's parts in this row, unless they are all 0.
std::optional<size_t> largest_part(View& view, View::Row row);

struct PresentWait {
  std::string kind;
  Value age_ns;
};
// The oldest wait that the row's tasks are still in, if it has lasted and accounts for much of their stall.
std::optional<PresentWait> present_wait(const Frame& frame, View& view, View::Row row);

struct Answer {
  LabelPtr label;
  double share;  // from 0 to 1
};
// The largest rows about this one in the tab that its spec looks things up in.
std::vector<Answer> look_up(const Frame& frame, const View& view, View::Row row, size_t most);

}  // namespace kerntop
