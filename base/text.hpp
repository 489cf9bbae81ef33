#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kerntop {

enum class Charset { utf8, ascii };

// Valid UTF-8: each byte that is not part of a character becomes \xNN.
std::string valid_utf8(std::string_view raw);
// Text that a terminal shows as it is: controls, invisible characters and whatever the charset lacks
// also become \xNN.
std::string printable(std::string_view raw, Charset charset = Charset::utf8);

// These take printable text, and count terminal columns.
size_t display_width(std::string_view text);
std::string clip(std::string_view text, size_t width);
// Marks the cut. A path loses its beginning, anything else its end.
std::string ellipsize(std::string_view text, size_t width, Charset charset);
std::string pad_right(std::string text, size_t width);
std::string pad_left(const std::string& text, size_t width);
std::vector<std::string> wrap(std::string_view text, size_t width);

// Leaves out empty words.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& words, std::string_view separator);
std::string upper(std::string text);
// At most `most` bytes. What is in brackets goes first, since it is most of a C++ name and not what it is
// known by.
std::string shorten_symbol(std::string name, size_t most);
// One word of a shell command, which stays text whatever it holds.
std::string shell_word(std::string_view raw);

}  // namespace kerntop
