#pragma once

#include "tui/browser.hpp"
#include "tui/canvas.hpp"

namespace kerntop {

// The lines above the table.

Line draw_header(Browser& browser, size_t width, Charset charset);

// Nothing for a frame without the machine's figures.
Lines draw_machine(const Frame& frame, size_t width, Charset charset);
// A bar for each CPU. Nothing unless they all fit.
Lines draw_cpus(const Frame& frame, Size room, Charset charset);

struct TabBar {
  Line line;
  std::vector<size_t> ends;  // the column after each tab
};
TabBar draw_tab_bar(Browser& browser, size_t width);

// The current tab over all frames that the feed has, beside the modes and filters in force.
struct Timeline {
  Line line;
  Line axis;  // the times under the sparkline
  size_t first_column = 0;
  size_t columns = 0;
  size_t begin = 0;
  size_t frames = 0;

  // The first frame under a column of the sparkline, or after the last.
  [[nodiscard]] size_t frame_at(size_t column) const {
    return begin + (column * frames + columns - 1) / columns;
  }
};
Timeline draw_timeline(Browser& browser, size_t width, Charset charset);

// Recent events, and whatever is wrong with the tab or the feed.
Lines draw_messages(Browser& browser, size_t width, Charset charset);

}  // namespace kerntop
