#pragma once

#include "findings/finding.hpp"
#include "tui/canvas.hpp"

namespace kerntop {

// The findings above the table, of which one may be selected. The selection follows its finding from frame to
// frame.
class FindingsPane {
 public:
  // It takes at most `size.height` lines, and gives lines back only after a while, so that the table does not
  // jump.
  Lines draw(const Report& report, int64_t time_ns, Size size, Charset charset);

  // Null if the selection is in the table.
  [[nodiscard]] const Finding* selected(const Report& report) const;
  // Up from the table comes to the last finding that is shown, and down from that one goes back to the table.
  void move(const Report& report, bool up);
  void select_line(size_t line);
  void leave() { selection_.reset(); }

 private:
  std::optional<uint64_t> selection_;
  std::vector<uint64_t> line_ids_;  // of the finding on each line, as last drawn
  size_t height_ = 0;
  int64_t needed_ns_ = 0;  // when all of that height was last needed
};

// A mark and a colour for each severity.
Line severity_mark(Severity severity, Charset charset);
// Wraps raw text into at most that many lines. What is too long loses its middle, since its end names the
// culprit.
std::vector<std::string> fit_sentence(const std::string& raw, Size room, Charset charset);

}  // namespace kerntop
