#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cwchar>

namespace kerntop {
namespace {

struct Character {
  char32_t code;
  size_t bytes;
  bool valid;
};

Character decode(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1, true};
  const Character invalid{lead, 1, false};
  const size_t bytes = 2U + (lead >= 0xe0 ? 1U : 0U) + (lead >= 0xf0 ? 1U : 0U);
  if (lead < 0xc0 || lead > 0xf4 || text.size() < bytes) return invalid;
  char32_t code = lead & (0x7fU >> bytes);
  for (size_t index = 1; index < bytes; ++index) {
    const auto byte = static_cast<unsigned char>(text[index]);
    if ((byte & 0xc0U) != 0x80) return invalid;
    code = code << 6U | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kSmallest[bytes] || code > 0x10ffff || surrogate ? invalid : Character{code, bytes, true};
}

// Independent of the user's locale, so that logs look the same under cron. -1 if unprintable.
int columns(char32_t code) {
  if (code < 0x80) return code >= 0x20 && code < 0x7f ? 1 : -1;
  const bool reorders_or_hides = (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x202e) ||
                                 (code >= 0x2060 && code <= 0x206f) || code == 0x61c || code == 0xfeff;
  if (reorders_or_hides) return -1;
  static locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t previous = uselocale(utf8);
  const int width = wcwidth(static_cast<wchar_t>(code));
  uselocale(previous);
  return width;
}

size_t width_of(const Character& character) {
  const int width = columns(character.code);
  return width < 0 ? 1 : static_cast<size_t>(width);
}

template <typename Keeps>
std::string escape(std::string_view raw, Keeps keeps) {
  std::string text;
  text.reserve(raw.size());
  while (!raw.empty()) {
    const Character character = decode(raw);
    const std::string_view bytes = raw.substr(0, character.bytes);
    if (character.valid && keeps(character.code)) {
      text += bytes;
    } else {
      for (const char byte : bytes) text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    raw.remove_prefix(character.bytes);
  }
  return text;
}

}  // namespace

std::string valid_utf8(std::string_view raw) {
  return escape(raw, [](char32_t) { return true; });
}

std::string printable(std::string_view raw, Charset charset) {
  return escape(
      raw, [&](char32_t code) { return (code < 0x80 || charset == Charset::utf8) && columns(code) >= 0; });
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character character = decode(text);
    width += width_of(character);
    text.remove_prefix(character.bytes);
  }
  return width;
}

std::string clip(std::string_view text, size_t width) {
  size_t end = 0;
  while (end < text.size()) {
    const Character character = decode(text.substr(end));
    if (width_of(character) > width) break;
    width -= width_of(character);
    end += character.bytes;
  }
  return std::string(text.substr(0, end));
}

std::string ellipsize(std::string_view text, size_t width, Charset charset) {
  size_t left = display_width(text);
  if (left <= width) return std::string(text);
  if (width == 0) return {};
  const std::string mark = charset == Charset::utf8 ? "…" : "~";
  if (!text.starts_with('/') && !text.starts_with(".../")) return clip(text, width - 1) + mark;
  while (left > width - 1) {
    const Character character = decode(text);
    left -= width_of(character);
    text.remove_prefix(character.bytes);
  }
  return mark + std::string(text);
}

std::string pad_right(std::string text, size_t width) {
  text.append(width - std::min(width, display_width(text)), ' ');
  return text;
}

std::string pad_left(const std::string& text, size_t width) {
  return std::string(width - std::min(width, display_width(text)), ' ') + text;
}

std::vector<std::string> wrap(std::string_view text, size_t width) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string line = clip(text, std::max<size_t>(width, 2));
    const size_t space = line.size() < text.size() ? text.rfind(' ', line.size()) : std::string::npos;
    const bool at_space = space != std::string::npos && space > line.size() / 2;
    if (at_space) line.resize(space);
    text.remove_prefix(line.size() + (at_space ? 1 : 0));
    lines.push_back(std::move(line));
  }
  return lines;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (size_t begin = 0; (begin = text.find_first_not_of(separators, begin)) != std::string::npos;) {
    const size_t end = std::min(text.find_first_of(separators, begin), text.size());
    words.emplace_back(text.substr(begin, end - begin));
    begin = end;
  }
  return words;
}

std::string join(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) text += separator;
    text += word;
  }
  return text;
}

std::string upper(std::string text) {
  for (char& letter : text) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 32);
  }
  return text;
}

std::string shorten_symbol(std::string name, size_t most) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  if (name.size() > most && name.starts_with(kAnonymous)) name.erase(0, kAnonymous.size());
  if (name.size() <= most) return name;
  std::string brief;
  int depth = 0;
  for (const char byte : name) {
    if ((byte == '>' || byte == ')') && depth > 0) --depth;
    if (depth == 0) brief += byte;
    if (byte == '<' || byte == '(') ++depth;
  }
  return depth == 0 && brief.size() <= most ? brief : (depth == 0 ? brief : name).substr(0, most - 3) + "...";
}

std::string shell_word(std::string_view raw) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@";
  if (!raw.empty() && raw.find_first_not_of(kPlain) == std::string_view::npos) return std::string(raw);
  // What a terminal would act on is spelled in escapes, which the shell turns back into those bytes.
  const bool needs_escapes = printable(raw, Charset::ascii) != raw;
  std::string word = needs_escapes ? "$'" : "'";
  for (const char byte : raw) {
    if (needs_escapes && (byte < ' ' || byte > '~' || byte == '\'' || byte == '\\')) {
      word += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      word += byte == '\'' ? "'\\''" : std::string(1, byte);
    }
  }
  return word + "'";
}

}  // namespace kerntop
