#pragma once

#include <string>

#include "base/bytes.hpp"

namespace kerntop {

// Text whose characters take 1, 2 or 4 bytes each, as UTF-8.
inline std::string utf8_of(std::string_view characters, size_t width) {
  std::string text;
  for (ByteReader in(characters); in.left() >= width;) {
    const uint64_t character = in.fixed(width) & 0x1fffffU;
    const unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    text += static_cast<char>(more == 0 ? character : 0xff80U >> more | character >> (6 * more));
    for (unsigned index = more; index-- > 0;)
      text += static_cast<char>(0x80U | (character >> (6 * index) & 63U));
  }
  return text;
}

}  // namespace kerntop
