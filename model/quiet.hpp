#pragma once

#include "model/view.hpp"

namespace kerntop {

// Whether a row has nothing to report in the view's order: no wait that a person would notice, and little
// else. Whoever searches for a row, or sorts so that such rows come first, wants to see them, so then none is
// quiet.
bool is_quiet(View& view, View::Row row);

}  // namespace kerntop
