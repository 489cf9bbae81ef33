#pragma once

#include <functional>

#include "tui/banner.hpp"
#include "tui/details.hpp"
#include "tui/findings_pane.hpp"
#include "tui/overlay.hpp"

namespace kerntop {

// The TUI without the terminal: keys in, lines out.
class App {
 public:
  struct Binding {
    std::vector<char32_t> keys;
    const char* names;
    const char* help;
    void (*act)(App& app, char32_t key);
    const char* brief = nullptr;  // for the top of the help: keys, a tab, and up to 19 columns of text
  };
  static const std::vector<Binding>& bindings();

  App(Feed& feed, const TuiSettings& settings, Abilities abilities)
      : browser_(feed, settings), settings_(settings), abilities_(abilities), charset_(abilities.charset) {}

  void take_news() { browser_.take_news(); }
  void handle(const KeyPress& press);
  Lines draw(Size size);
  [[nodiscard]] bool done() const { return done_; }
  // Whether the user has asked for the whole screen to be drawn anew since the last call.
  bool take_redraw() { return std::exchange(redraw_, false); }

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
    size_t tab_row = 0;
    std::vector<size_t> tab_ends;
    Timeline timeline;
    size_t findings_row = 0;
    size_t findings_rows = 0;
    std::optional<size_t> heading_row;
    std::vector<std::optional<size_t>> sort_columns;
    size_t first_entry = 0;
    size_t table_rows = 1;
  };

  void edit_prompt(char32_t key);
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
  void ask_user();
  void ask_time();
  void toggle_collecting();
  void toggle_details();
  void scroll_details(char32_t key);
  void open_tab(char32_t key);
  // Null unless the tab shows the findings, and one of them is selected.
  const Finding* selected_finding();
  void explain_process();
  void save_settings();

  void draw_table(Lines& lines, Size size);
  Lines draw_details(Size size);
  Line draw_footer(size_t width);

  Browser browser_;
  TuiSettings settings_;  // as they were given, but for the interval and the machine's figures
  Abilities abilities_;
  Charset charset_;
  Details details_;
  FindingsPane pane_;
  Layout layout_;
  std::optional<Prompt> prompt_;
  std::string message_;
  Pending<std::string> saving_;
  std::unique_ptr<Overlay> overlay_;
  // Unless the user has chosen, the details are open on a large screen.
  std::optional<bool> wants_details_;
  bool shows_details_ = false;
  size_t details_scroll_ = 0;
  bool redraw_ = false;
  bool done_ = false;
};

// Runs the TUI until the user quits, the feed is over or the screen says to stop.
void run_tui(Screen& screen, Feed& feed, const TuiSettings& settings);

}  // namespace kerntop
