#include "tui/canvas.hpp"

#include <array>
#include <cmath>

namespace kerntop {

void add_wrapped(Lines& lines, const std::string& raw, size_t width, Charset charset, Style style) {
  for (const std::string& text : wrap(printable(raw, charset), width - std::min<size_t>(width, 1)))
    lines.emplace_back(" " + text, style);
}

Line draw_bar(double part, size_t width, Charset charset, Style style) {
  // These are less than a line high, so that the bars of neighbouring rows stay apart.
  const auto halves =
      static_cast<size_t>(std::lround(std::clamp(part, 0.0, 1.0) * static_cast<double>(width * 2)));
  std::string filled;
  for (size_t column = 0; column < halves / 2; ++column) filled += glyph(charset, "▆", "#");
  if (halves % 2 != 0) filled += glyph(charset, "▖", ":");
  Line line(filled, style);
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
