#pragma once

#include <functional>
#include <optional>

namespace kerntop {

// Reads what follows an Escape that terminfo made nothing of. `next` gives the following character, or
// nothing if none comes at once. Returns Escape itself if it stood alone, the key of a common sequence, or
// nothing for any other sequence, all of which has then been read.
std::optional<char32_t> read_escape_sequence(const std::function<std::optional<char32_t>()>& next);

}  // namespace kerntop
