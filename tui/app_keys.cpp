#include <array>
#include <climits>
#include <cuchar>

#include "base/failure.hpp"
#include "base/units.hpp"
#include "tui/app.hpp"

namespace kerntop {

using namespace key;  // NOLINT(google-build-using-namespace)

// clang-format off
const std::vector<App::Binding>& App::bindings() {
  static const std::vector<Binding> all{
    {{'1', '2', '3', '4', '5', '6', '7', '8', '9'}, "1-9", "open that tab",
     [](App& app, char32_t key) { app.browser_.open_tab(key - '1'); }},
    {{'\t', kBackTab}, "Tab Shift-Tab", "next or previous tab",
     [](App& app, char32_t key) {
       const size_t tabs = app.browser_.tabs().size();
       app.browser_.open_tab((app.browser_.tab_index() + (key == '\t' ? 1 : tabs - 1)) % tabs);
     }},
    {{kUp, kDown, 'k', 'j', kWheelUp, kWheelDown}, "Up Down k j", "move the selection",
     [](App& app, char32_t key) { app.move_selection(key); }},
    {{kPageUp, kPageDown, kHome, kEnd}, "PgUp PgDn Home End", "move it by a page, or to either end",
     [](App& app, char32_t key) { app.move_selection(key); }},
    {{kRight, '+'}, "Right +", "unfold the row", [](App& app, char32_t) { app.browser_.tree().set_open(true); }},
    {{kLeft, '-'}, "Left -", "fold the row, or go to its parent",
     [](App& app, char32_t) { app.browser_.tree().fold_or_ascend(); }},
    {{'*', 't', 'V', kF0 + 5}, "* t V F5", "unfold or fold all rows",
     [](App& app, char32_t) { app.browser_.tree().toggle_all(); }},
    {{kEnter}, "Enter", "details; in Why, the tab that explains the row", [](App& app, char32_t) { app.enter(); }},
    {{'i'}, "i", "details, in any tab",
     [](App& app, char32_t) { app.details_scroll_ = app.details_scroll_ ? std::nullopt : std::optional<size_t>(0); }},
    {{'J', 'K'}, "J K", "scroll the details down or up",
     [](App& app, char32_t key) {
       if (auto& scroll = app.details_scroll_) scroll = key == 'J' ? *scroll + 2 : *scroll - std::min<size_t>(*scroll, 2);
     }},
    {{kEscape, kBackspace}, "Esc Backspace", "close the details, go back, or clear the filters",
     [](App& app, char32_t) { app.escape(); }},
    {{'<', '>', ',', '.', kF0 + 6}, "< > , . F6", "sort by the previous or next column",
     [](App& app, char32_t key) { app.browser_.step_sort(key == '<' || key == ',' ? -1 : 1); }},
    {{'R', 'I'}, "R I", "reverse the order", [](App& app, char32_t) { app.browser_.sort_by(app.browser_.tab().sort); }},
    {{'P', 'T', 'M', 'N'}, "P T M N", "sort by CPU, total CPU time, memory or pid",
     [](App& app, char32_t key) { app.sort_like_top(key); }},
    {{'g'}, "g", "group by process, thread, name, cgroup and so on", [](App& app, char32_t) { app.browser_.next_grouping(); }},
    {{'G'}, "G", "type the levels to group by", [](App& app, char32_t) { app.ask_levels(); }},
    {{'H'}, "H", "list threads, or go back to the usual levels", [](App& app, char32_t) { app.toggle_threads(); }},
    {{'/', '\\', 'L', kF0 + 3, kF0 + 4}, "/ \\ L F3 F4", "search for a name, in all tabs",
     [](App& app, char32_t) { app.ask_search(); }},
    {{'p'}, "p", "show only these pids, in all tabs", [](App& app, char32_t) { app.ask_pids(); }},
    {{'='}, "=", "clear the search and the filters", [](App& app, char32_t) { app.browser_.set_typed_filter({}); }},
    {{'c', 'S'}, "c S", "totals since the start, or one interval",
     [](App& app, char32_t) {
       app.browser_.tab().cumulative = !app.browser_.tab().cumulative;
       app.browser_.invalidate();
     }},
    {{' ', 'Z'}, "Space Z", "pause or resume the display; collection goes on",
     [](App& app, char32_t) { app.browser_.toggle_hold(); }},
    {{'[', ']'}, "[ ]", "one frame back or forward", [](App& app, char32_t key) { app.browser_.step(key == '[' ? -1 : 1); }},
    {{'{', '}'}, "{ }", "30 frames back or forward", [](App& app, char32_t key) { app.browser_.step(key == '{' ? -30 : 30); }},
    {{'m'}, "m", "go to the sparkline's maximum",
     [](App& app, char32_t) { app.browser_.seek_peak(app.browser_.feed().begin(), app.browser_.feed().end()); }},
    {{'0'}, "0", "go to the oldest frame", [](App& app, char32_t) { app.browser_.seek(0); }},
    {{'l', '$'}, "l $", "return to live, or go to the last frame", [](App& app, char32_t) { app.browser_.follow_latest(); }},
    {{'d', 's'}, "d s", "change the interval", [](App& app, char32_t) { app.ask_interval(); }},
    {{'x'}, "x", "stop or start collecting I/O or Memory", [](App& app, char32_t) { app.toggle_collecting(); }},
    {{control('L')}, "Ctrl-L", "redraw the screen", [](App&, char32_t) { Terminal::redraw_fully(); }},
    {{'?', 'h', kF0 + 1}, "? h F1", "this help", [](App& app, char32_t) { app.help_scroll_ = 0; }},
    {{'q', kF0 + 10}, "q F10", "quit", [](App& app, char32_t) { app.done_ = true; }},
  };
  return all;
}
// clang-format on

void App::handle(const KeyPress& press) {
  if (press.key == kResize) return;
  message_.clear();
  if (prompt_) return edit_prompt(press.key);
  if (help_scroll_) return scroll_help(press.key);
  if (press.key == kClick) return click(press.column, press.row);
  for (const Binding& binding : bindings()) {
    if (std::count(binding.keys.begin(), binding.keys.end(), press.key) != 0)
      return binding.act(*this, press.key);
  }
}

void App::edit_prompt(char32_t key) {
  Prompt& prompt = *prompt_;
  std::string& text = prompt.text;
  if (key == kEscape) {
    text = prompt.first_text;
  } else if (key == kBackspace) {
    while (!text.empty() && (static_cast<unsigned char>(text.back()) & 0xc0U) == 0x80) text.pop_back();
    if (!text.empty()) text.pop_back();
  } else if (key == control('U')) {
    text.clear();
  } else if (key >= ' ' && key < kUp) {
    std::array<char, MB_LEN_MAX> bytes{};
    std::mbstate_t state{};
    if (const size_t count = std::c32rtomb(bytes.data(), key, &state); count <= bytes.size())
      text.append(bytes.data(), count);
  }
  try {
    if (prompt.as_typed || key == kEnter) prompt.accept(text);
    if (key == kEnter || key == kEscape) prompt_.reset();
  } catch (const UsageError& error) {
    message_ = error.what();
  }
}

void App::scroll_help(char32_t key) {
  size_t& scroll = *help_scroll_;
  const size_t lines = key == kPageDown || key == kPageUp || key == ' ' ? layout_.table_rows : 1;
  if (key == kDown || key == 'j' || key == kWheelDown || key == kPageDown || key == ' ') {
    scroll += lines;
  } else if (key == kUp || key == 'k' || key == kWheelUp || key == kPageUp) {
    scroll -= std::min(scroll, lines);
  } else if (key == kHome || key == kEnd) {
    scroll = key == kHome ? 0 : INT_MAX;
  } else {
    help_scroll_.reset();
  }
}

void App::click(size_t column, size_t row) {
  const Timeline& timeline = layout_.timeline;
  if (row == 1) {
    browser_.open_tab(
        static_cast<size_t>(std::upper_bound(layout_.tab_ends.begin(), layout_.tab_ends.end(), column) -
                            layout_.tab_ends.begin()));
  } else if (row == 2 && column - timeline.first_column < timeline.columns) {
    const size_t begin = std::max(timeline.frame_at(column - timeline.first_column), browser_.feed().begin());
    browser_.seek_peak(begin, timeline.frame_at(column - timeline.first_column + 1));
  } else if (row == layout_.heading_row) {
    if (column < layout_.sort_columns.size() && layout_.sort_columns[column])
      browser_.sort_by(*layout_.sort_columns[column]);
  } else if (layout_.heading_row && row - *layout_.heading_row - 1 < layout_.table_rows) {
    Tree& tree = browser_.tree();
    const size_t entry = layout_.first_entry + row - *layout_.heading_row - 1;
    if (entry < tree.entries().size() && entry == tree.selected()) tree.set_open(!tree.entries()[entry].open);
    tree.select(entry);
  }
}

void App::move_selection(char32_t key) {
  ptrdiff_t lines = 1;
  if (key == kWheelUp || key == kWheelDown) lines = 3;
  if (key == kPageUp || key == kPageDown) lines = static_cast<ptrdiff_t>(layout_.table_rows);
  if (key == kHome || key == kEnd) lines = INT_MAX;
  browser_.tree().move(key == kUp || key == 'k' || key == kWheelUp || key == kPageUp || key == kHome ? -lines
                                                                                                     : lines);
  if (details_scroll_) details_scroll_ = 0;
}

void App::enter() {
  if (browser_.explain_selection()) {
    message_ = "Esc goes back";
    return;
  }
  browser_.tree().pin();
  details_scroll_ = details_scroll_ ? std::nullopt : std::optional<size_t>(0);
}

void App::escape() {
  if (details_scroll_) {
    details_scroll_.reset();
  } else if (!browser_.go_back()) {
    browser_.set_typed_filter({});
  }
}

void App::sort_like_top(char32_t key) {
  if (key == 'N') return browser_.sort_by(Query::kByPid);
  if (!browser_.sort_by_key(static_cast<char>(key))) message_ = "no tab here has that column";
}

void App::toggle_threads() {
  const TabSpec& spec = *browser_.tab().spec;
  const auto threads = spec.resolve({std::string(kThread)});
  if (!threads) message_ = "this tab does not tell threads apart";
  if (threads)
    browser_.group_by(browser_.tab().levels == threads ? spec.resolve(spec.levels).value() : *threads);
}

void App::ask_pids() {
  std::vector<std::string> pids;
  for (const int32_t pid : browser_.typed_filter().pids) pids.push_back(std::to_string(pid));
  prompt_ = {"Pids (none for all)", join(pids, ","), [this](const std::string& text) {
               Filter filter = browser_.typed_filter();
               filter.pids = parse_pids(text);
               browser_.set_typed_filter(filter);
             }};
}

void App::ask_search() {
  const std::string& now = browser_.typed_filter().search;
  const auto accept = [this](const std::string& text) {
    Filter filter = browser_.typed_filter();
    filter.search = text;
    browser_.set_typed_filter(filter);
  };
  prompt_ = {"Search", now, accept, true, now};
}

void App::ask_levels() {
  message_ = "choose from " + join(browser_.tab().spec->dimension_ids(), ",");
  prompt_ = {"Group by", "", [this, choices = message_](const std::string& text) {
               const TabSpec& spec = *browser_.tab().spec;
               const std::vector<std::string> ids = split(text, ", ");
               const auto levels = spec.resolve(ids.empty() ? spec.levels : ids);
               if (!levels) throw UsageError(choices);
               browser_.group_by(*levels);
             }};
}

void App::ask_interval() {
  if (!browser_.feed().live()) {
    message_ = "a file's interval is fixed";
    return;
  }
  prompt_ = {"Interval in seconds", "", [this](const std::string& text) {
               if (!text.empty()) browser_.feed().set_interval(parse_delay(text));
             }};
}

void App::toggle_collecting() {
  if (browser_.feed().live() && browser_.tab().spec->streams) return browser_.toggle_collecting();
  message_ = "only a live tab that streams events can be stopped";
}

}  // namespace kerntop
