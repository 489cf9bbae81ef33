#include "tui/overlay.hpp"

#include <climits>

namespace kerntop {

Lines window(const Lines& lines, size_t& scroll, size_t height) {
  scroll = std::min(scroll, lines.size() - std::min(lines.size(), height));
  const auto first = lines.begin() + static_cast<ptrdiff_t>(scroll);
  return {first, first + static_cast<ptrdiff_t>(std::min(height, lines.size() - scroll))};
}

Lines Overlay::draw(Size size, Charset charset) {
  height_ = std::max<size_t>(size.height, 1);
  Lines all = lines(size.width, charset);
  if (!is_menu()) return window(all, place_, size.height);
  place_ = std::min(place_, choices() - 1);
  const size_t end = line_of(place_ + 1);
  for (size_t line = line_of(place_); line < end; ++line)
    all[line].pad_to(size.width).restyle(Style::selected);
  size_t scroll = end - std::min(end, height_);
  return window(all, scroll, size.height);
}

bool Overlay::handle(char32_t key) {
  using namespace key;  // NOLINT(google-build-using-namespace)
  const size_t lines = key == kPageDown || key == kPageUp || key == ' ' ? height_ : 1;
  if (key == kDown || key == 'j' || key == kWheelDown || key == kPageDown || key == ' ') {
    place_ += lines;
  } else if (key == kUp || key == 'k' || key == kWheelUp || key == kPageUp) {
    place_ -= std::min(place_, lines);
  } else if (key == kHome || key == kEnd) {
    place_ = key == kHome ? 0 : INT_MAX;
  } else {
    if (const auto choice = shortcut(key)) choose(*choice);
    if (key == kEnter && is_menu()) choose(std::min(place_, choices() - 1));
    if (key == kEnter && enter_hint() != nullptr) choose(0);
    return false;
  }
  return true;
}

}  // namespace kerntop
