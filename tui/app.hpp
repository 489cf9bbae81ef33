#pragma once

#include <functional>

#include "tui/banner.hpp"
#include "tui/details.hpp"
#include "tui/terminal.hpp"

namespace kerntop {

// The TUI without the terminal: keys in, lines out.
class App {
 public:
  struct Binding {
    std::vector<char32_t> keys;
    const char* names;
    const char* help;
    void (*act)(App& app, char32_t key);
  };
  static const std::vector<Binding>& bindings();

  App(Feed& feed, const TuiSettings& settings, Charset charset)
      : browser_(feed, settings), charset_(charset) {}

  void take_news() { browser_.take_news(); }
  void handle(const KeyPress& press);
  Lines draw(Size size);
  [[nodiscard]] bool done() const { return done_; }

 private:
  struct Prompt {
    std::string label;
    std::string text;
    // Throws UsageError to refuse the text.
    std::function<void(const std::string&)> accept;
    bool as_typed = false;  // accept after every key, and the first text again on Escape
    std::string first_text;
  };

  // Where the last draw() put things.
  struct Layout {
    std::vector<size_t> tab_ends;
    Timeline timeline;
    std::optional<size_t> heading_row;
    std::vector<std::optional<size_t>> sort_columns;
    size_t first_entry = 0;
    size_t table_rows = 1;
  };

  void edit_prompt(char32_t key);
  void scroll_help(char32_t key);
  void click(size_t column, size_t row);
  void move_selection(char32_t key);
  void enter();
  void escape();
  void sort_like_top(char32_t key);
  void toggle_threads();
  void ask_pids();
  void ask_search();
  void ask_levels();
  void ask_interval();
  void toggle_collecting();

  void draw_table(Lines& lines, Size size);
  Lines draw_details(Size size);
  Lines draw_help(Size size);
  Line draw_footer(size_t width);

  Browser browser_;
  Charset charset_;
  Details details_;
  Layout layout_;
  std::optional<Prompt> prompt_;
  std::string message_;
  std::optional<size_t> help_scroll_;
  std::optional<size_t> details_scroll_;
  bool done_ = false;
};

// Runs the TUI until the user quits, the feed is over or `stop_fd` turns readable.
void run_tui(Feed& feed, const TuiSettings& settings, int stop_fd);

}  // namespace kerntop
