#pragma once

#include "findings/finding.hpp"
#include "model/view.hpp"

namespace kerntop {

// Where Enter goes from a row: to the tab that accounts for its time best, with its victims and its culprit.
// The lead's tab is empty if no other tab has anything on them. `filter` is the one in force.
Lead lead_from(const Frame& frame, View& view, View::Row row, const Filter& filter);

}  // namespace kerntop
