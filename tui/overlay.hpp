#pragma once

#include "tui/browser.hpp"
#include "tui/screen.hpp"

namespace kerntop {

// A page or a menu that covers the table until it is closed.
class Overlay {
 public:
  Overlay() = default;
  Overlay(const Overlay&) = delete;
  Overlay& operator=(const Overlay&) = delete;
  virtual ~Overlay() = default;

  // The lines that fit.
  Lines draw(Size size, Charset charset);
  // Returns false once it is to be closed.
  bool handle(char32_t key);
  [[nodiscard]] bool is_menu() const { return choices() > 0; }
  // What Enter does on a page, for the footer; or null.
  [[nodiscard]] virtual const char* enter_hint() const { return nullptr; }
  // What is to be shown once it is closed; or null.
  std::unique_ptr<Overlay> take_successor() { return std::move(successor_); }

 protected:
  std::unique_ptr<Overlay> successor_;

 private:
  // A menu has one line of title, and then the lines of each choice.
  virtual Lines lines(size_t width, Charset charset) = 0;
  [[nodiscard]] virtual size_t choices() const { return 0; }
  // The first line of a choice, as last drawn; for choices(), the line after them all.
  [[nodiscard]] virtual size_t line_of(size_t choice) const { return choice + 1; }
  // The choice that the key stands for, if any.
  [[nodiscard]] virtual std::optional<size_t> shortcut(char32_t /*key*/) const { return std::nullopt; }
  // On a page, Enter chooses 0.
  virtual void choose(size_t /*choice*/) {}

  size_t place_ = 0;  // a page's first line, or a menu's selected choice
  size_t height_ = 1;
};

// Cuts the lines down to a window, and keeps `scroll` within them.
Lines window(const Lines& lines, size_t& scroll, size_t height);

std::unique_ptr<Overlay> make_help_page(Browser& browser);
std::unique_ptr<Overlay> make_explanation_page(Browser& browser, LabelPtr process);
std::unique_ptr<Overlay> make_finding_page(Browser& browser, Finding finding);
std::unique_ptr<Overlay> make_findings_menu(Browser& browser);
std::unique_ptr<Overlay> make_grouping_menu(Browser& browser);
std::unique_ptr<Overlay> make_incident_menu(Browser& browser);

}  // namespace kerntop
