#pragma once

#include <optional>

#include "tui/canvas.hpp"

namespace kerntop {

// A key is a character, or one of these.
namespace key {
constexpr char32_t kEnter = '\n';
constexpr char32_t kEscape = 0x1b;
constexpr char32_t kBackspace = 0x7f;
enum : char32_t {
  kUp = 0x110000,
  kDown,
  kLeft,
  kRight,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
  kBackTab,
  kClick,
  kWheelUp,
  kWheelDown,
  kResize,
  kF0,  // plus the number
};
constexpr char32_t control(char letter) { return static_cast<char32_t>(letter) % 32; }
}  // namespace key

struct KeyPress {
  char32_t key = 0;
  size_t column = 0;  // of a click
  size_t row = 0;
};

// What the TUI needs of a terminal.
class Screen {
 public:
  enum class Event { input, wake, stop };

  Screen() = default;
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  virtual ~Screen() = default;

  [[nodiscard]] virtual Abilities abilities() const = 0;
  [[nodiscard]] virtual Size size() const = 0;
  // With `fully`, nothing that is thought to be on the screen already is trusted.
  virtual void draw(const Lines& lines, bool fully) = 0;
  // Waits for a key, for `wake_fd` to turn readable, or for the word to stop.
  virtual Event wait(int wake_fd) = 0;
  // Nothing if no key is waiting.
  virtual std::optional<KeyPress> read_key() = 0;
};

}  // namespace kerntop
