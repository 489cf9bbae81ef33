#pragma once

#include "model/snapshot.hpp"

namespace kerntop {

// Keeps what the note says already. An empty text adds nothing.
inline void add_note(Health& health, const std::string& text) {
  if (!text.empty()) health.note += (health.note.empty() ? "" : "; ") + text;
}

}  // namespace kerntop
