#pragma once

#include <cstdio>
#include <optional>

#include "tui/canvas.hpp"

struct screen;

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

// The ncurses screen. It is given back on destruction, on Ctrl-Z and on any fatal signal that can be caught.
class Terminal {
 public:
  // Call before any thread starts, so that they all leave the terminal's signals to it.
  static void reserve_signals();

  // Throws Failure.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  [[nodiscard]] Charset charset() const { return charset_; }
  [[nodiscard]] static Size size();
  void draw(const Lines& lines) const;
  static void redraw_fully();

  enum class Event { input, wake, stop };
  // A terminal that has gone away counts as `stop`.
  Event wait(int wake_fd, int stop_fd);
  std::optional<KeyPress> read_key();

 private:
  void take_signal();

  FILE* input_ = nullptr;
  screen* screen_ = nullptr;
  int signals_ = -1;
  Charset charset_ = Charset::ascii;
  bool colours_ = false;
  bool resized_ = false;
};

}  // namespace kerntop
