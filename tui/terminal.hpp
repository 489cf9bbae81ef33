#pragma once

#include <cstdio>

#include "tui/screen.hpp"

struct screen;

namespace kerntop {

// The ncurses screen. It is given back on destruction, on Ctrl-Z and on any fatal signal that can be caught.
class Terminal : public Screen {
 public:
  // Call before any thread starts, so that they all leave the terminal's signals to it.
  static void reserve_signals();

  // It stops when `stop_fd` turns readable, or the terminal goes away. Throws Failure.
  explicit Terminal(int stop_fd);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() override;

  [[nodiscard]] Abilities abilities() const override { return abilities_; }
  [[nodiscard]] Size size() const override;
  void draw(const Lines& lines, bool fully) override;
  Event wait(int wake_fd) override;
  std::optional<KeyPress> read_key() override;

 private:
  void take_signal();

  int stop_fd_;
  FILE* input_ = nullptr;
  screen* screen_ = nullptr;
  int signals_ = -1;
  Abilities abilities_;
  bool resized_ = false;
};

}  // namespace kerntop
