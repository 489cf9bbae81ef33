#include "tui/canvas.hpp"

#include <array>
#include <cmath>

namespace kerntop {

void add_wrapped(Lines& lines, const std::string& raw, size_t width, Charset charset, Style style) {
  for (const std::string& text : wrap(printable(raw, charset), width - std::min<size_t>(width, 1)))
    lines.emplace_back(" " + text, style);
}

Line draw_bar(double part, size_t width, Charset charset) {
  constexpr std::array kEighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths =
      static_cast<size_t>(std::lround(std::clamp(part, 0.0, 1.0) * static_cast<double>(width * 8)));
  std::string filled;
  for (size_t column = 0; column < eighths / 8; ++column) filled += glyph(charset, "█", "#");
  filled += glyph(charset, kEighths.at(eighths % 8), eighths % 8 >= 4 ? "#" : "");
  Line line(filled, Style::bar);
  std::string rest;
  for (size_t column = line.width(); column < width; ++column) rest += glyph(charset, "·", ".");
  return line.add(rest, Style::faint);
}

const char* spark(double part, Charset charset) {
  constexpr std::array kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::array kLetters{"_", ".", ":", "-", "=", "+", "*", "#"};
  if (part < 0) return " ";
  const auto level = static_cast<size_t>(std::lround(std::min(part, 1.0) * 7));
  return glyph(charset, kBlocks.at(level), kLetters.at(level));
}

}  // namespace kerntop
