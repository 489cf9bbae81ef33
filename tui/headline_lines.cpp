#include "tui/headline_lines.hpp"

#include "base/text.hpp"

namespace kerntop {

Lines headline_lines(const std::string& headline, size_t width, Charset charset) {
  const size_t height = width < 120 ? 3 : 2;
  const size_t room = width - std::min<size_t>(width, 1);
  const std::string text = printable(headline, charset);
  std::vector<std::string> texts = wrap(text, room);
  if (texts.size() > height) {
    const std::string gap = charset == Charset::utf8 ? "…" : "...";
    std::vector<std::string> words = split(text, " ");
    std::string end;
    while (!words.empty() && display_width(gap + end) + 1 + display_width(words.back()) <= room) {
      end.insert(0, " " + words.back());
      words.pop_back();
    }
    texts[height - 1] = clip(gap + end, room);
  }
  texts.resize(height);
  Lines lines;
  for (const std::string& each : texts) lines.emplace_back(" " + each, Style::strong);
  return lines;
}

}  // namespace kerntop
