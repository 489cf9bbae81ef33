#pragma once

#include "model/snapshot.hpp"
#include "tui/canvas.hpp"

namespace kerntop {

// Always the same number of lines, so that the table does not jump. A headline that is too long loses its
// middle, since its end names the culprit.
Lines headline_lines(const std::string& headline, size_t width, Charset charset);

}  // namespace kerntop
