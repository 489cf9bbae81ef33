#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "model/spec.hpp"

namespace kerntop {

// Styles from `part` on are the parts of a stacked bar, in order.
enum class Style : uint8_t {
  plain,
  strong,
  faint,
  heading,
  sorted,
  selected,
  key,
  bar,
  warning,
  error,
  marker,
  part
};

constexpr size_t kPartStyles = 9;
inline Style part_style(size_t index) {
  return static_cast<Style>(static_cast<size_t>(Style::part) + index % kPartStyles);
}

// One line of the screen. Its text must be printable.
class Line {
 public:
  struct Span {
    std::string text;
    Style style;
  };

  Line() = default;
  explicit Line(std::string text, Style style = Style::plain) { add(std::move(text), style); }

  Line& add(std::string text, Style style = Style::plain) {
    width_ += display_width(text);
    spans_.push_back({std::move(text), style});
    return *this;
  }
  Line& add(const Line& more) {
    for (const Span& span : more.spans_) add(span.text, span.style);
    return *this;
  }
  Line& pad_to(size_t width, Style style = Style::plain) {
    return add(std::string(width - std::min(width, width_), ' '), style);
  }
  void restyle(Style style) {
    for (Span& span : spans_) span.style = style;
  }

  [[nodiscard]] size_t width() const { return width_; }
  [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }

 private:
  std::vector<Span> spans_;
  size_t width_ = 0;
};

using Lines = std::vector<Line>;

struct Size {
  size_t width = 0;
  size_t height = 0;
};

struct Abilities {
  Charset charset = Charset::ascii;
  bool colours = false;
};

// Picks the glyph that the terminal can show.
inline const char* glyph(Charset charset, const char* utf8, const char* ascii) {
  return charset == Charset::utf8 ? utf8 : ascii;
}

// Adds raw text, wrapped, with a margin of one column.
void add_wrapped(Lines& lines, const std::string& raw, size_t width, Charset charset,
                 Style style = Style::plain);
// A bar that fills `part` of `width` columns.
Line draw_bar(double part, size_t width, Charset charset, Style style = Style::bar);
// One column of a sparkline. A negative part is a gap.
const char* spark(double part, Charset charset);

}  // namespace kerntop
