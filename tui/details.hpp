#pragma once

#include <map>

#include "tui/browser.hpp"
#include "tui/canvas.hpp"

namespace kerntop {

// The pane that says all that is known of the selected row.
class Details {
 public:
  Lines draw(Browser& browser, size_t width, Charset charset);

 private:
  Line history(Browser& browser, const std::vector<Filter::Focus>& path, size_t width, Charset charset);

  // The row's value in recent frames, by frame, for as long as the row and the measure stay the same.
  uint64_t subject_ = 0;
  std::map<size_t, double> levels_;
  Pending<std::map<size_t, double>> more_levels_;
};

}  // namespace kerntop
