#include <fmt/core.h>

#include "tui/app.hpp"
#include "tui/table.hpp"

namespace kerntop {
namespace {

// Cuts the lines down to a window, and keeps `scroll` within them.
Lines window(const Lines& lines, size_t& scroll, size_t height) {
  scroll = std::min(scroll, lines.size() - std::min(lines.size(), height));
  const auto first = lines.begin() + static_cast<ptrdiff_t>(scroll);
  return {first, first + static_cast<ptrdiff_t>(std::min(height, lines.size() - scroll))};
}

std::string why_empty(Browser& browser) {
  const View* view = browser.tree().view();
  if (view == nullptr) {
    const bool waiting = !browser.position() || (browser.feed().live() && !browser.held());
    return waiting ? "Waiting for the first frame..." : "There is nothing for this tab in this frame.";
  }
  const Snapshot& snapshot = view->snapshot();
  if (snapshot.health.state == State::off) {
    if (!browser.feed().live() || browser.held()) return "This tab was not being collected.";
    return browser.feed().collecting(browser.tab_index()) ? "Starting..." : "";
  }
  if (!snapshot.health.collected()) return {};
  return snapshot.size() > 0 ? "No row matches the filter. Press = to clear it."
                             : "Nothing to show in this interval.";
}

}  // namespace

void App::draw_table(Lines& lines, Size size) {
  Tree& tree = browser_.tree();
  const size_t end = lines.size() + size.height;
  if (tree.view() != nullptr && size.height > 0) {
    Table table(tree, {size.width, charset_, browser_.max_depth(), !browser_.tab().cumulative});
    const bool has_legend = browser_.tab().spec->stacked() && size.height > 4;
    layout_.heading_row = lines.size();
    layout_.sort_columns = table.sort_columns();
    layout_.table_rows = size.height - (has_legend ? 2 : 1);
    layout_.first_entry = tree.scroll_into(layout_.table_rows);
    lines.push_back(table.heading());
    for (size_t entry = layout_.first_entry;
         entry < std::min(tree.entries().size(), layout_.first_entry + layout_.table_rows); ++entry) {
      lines.push_back(table.row(entry));
    }
    if (has_legend && !tree.entries().empty()) {
      lines.resize(end - 1);
      lines.push_back(table.legend());
    }
  }
  if (tree.entries().empty()) add_wrapped(lines, why_empty(browser_), size.width, charset_, Style::faint);
  lines.resize(end);
}

Lines App::draw_details(Size size) {
  if (!details_scroll_ || size.height < 2) return {};
  const Lines all = details_.draw(browser_, size.width, charset_);
  Lines shown = window(all, *details_scroll_, size.height - 1);
  const std::string title = shown.size() < all.size() ? " Details (J and K scroll) " : " Details ";
  const char* dash = glyph(charset_, "─", "-");
  std::string rule = dash + title;
  for (size_t column = title.size() + 1; column < size.width; ++column) rule += dash;
  shown.insert(shown.begin(), Line(rule, Style::faint));
  return shown;
}

Lines App::draw_help(Size size) {
  const TabSpec& spec = *browser_.tab().spec;
  Lines lines;
  const auto entry = [&](const std::string& name, const std::string& help) {
    constexpr size_t kIndent = 22;
    std::string label = "  " + name;
    for (const std::string& text : wrap(help, size.width - std::min(size.width, kIndent))) {
      lines.push_back(Line(pad_right(std::exchange(label, ""), kIndent), Style::key).add(text));
    }
  };
  add_wrapped(lines, fmt::format("{}: {}", spec.title, spec.help), size.width, charset_, Style::strong);
  for (const Measure& measure : spec.measures)
    entry(measure.title + (measure.symbol != 0 ? fmt::format(" ({})", measure.symbol) : ""), measure.help);
  if (!spec.stacked()) entry("%", "the row's share of its parent, in the sort column");
  entry("levels", join(spec.dimension_ids(), ", "));
  lines.emplace_back();
  lines.emplace_back(" Keys", Style::strong);
  for (const Binding& binding : bindings()) entry(binding.names, binding.help);
  entry("mouse", "click a tab, the sparkline, a heading or a row");
  lines.emplace_back();
  lines.emplace_back(" Tabs", Style::strong);
  for (const Browser::Tab& tab : browser_.tabs()) entry(tab.spec->title, tab.spec->help);
  layout_.table_rows = size.height;
  return window(lines, *help_scroll_, size.height);
}

Line App::draw_footer(size_t width) {
  Line line;
  if (prompt_)
    line.add(" " + prompt_->label + ": ", Style::key)
        .add(printable(prompt_->text, charset_))
        .add(" ", Style::selected);
  if (!message_.empty()) line.add(" " + printable(message_, charset_), Style::warning);
  if (line.width() > 0) return line;

  using Hints = std::vector<std::pair<const char*, const char*>>;
  Hints hints{{"?", "Help"},  {"q", "Quit"},        {"/", "Search"}, {"p", "Pid"}, {"< >", "Sort"},
              {"g", "Group"}, {"Enter", "Details"}, {"[ ]", "Time"}, {"m", "Peak"}};
  if (browser_.tab().spec->stacked()) hints[6].second = "Explain";
  if (browser_.held() && browser_.feed().live()) hints.insert(hints.begin() + 2, {"l", "Live"});
  if (!browser_.held() && browser_.feed().live()) hints.emplace_back("Space", "Pause");
  hints.emplace_back("c", "Cumulative");
  if (browser_.tab().spec->stacked()) hints.emplace_back("i", "Details");
  if (help_scroll_) hints = {{"Up Down PgUp PgDn", "Scroll"}, {"Esc", "Close"}};
  for (const auto& [keys, action] : hints) {
    const Line hint = Line(fmt::format(" {}", keys), Style::key).add(fmt::format(" {} ", action));
    if (line.width() + hint.width() > width + 1) break;
    line.add(hint);
  }
  return line;
}

Lines App::draw(Size size) {
  layout_ = {};
  TabBar tab_bar = draw_tab_bar(browser_, size.width);
  layout_.tab_ends = std::move(tab_bar.ends);
  Lines lines{draw_header(browser_, size.width, charset_), std::move(tab_bar.line)};
  const auto room = [&] { return size.height - std::min(size.height, lines.size() + 1); };
  const auto append = [&](const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); };
  if (help_scroll_) {
    append(draw_help({size.width, room()}));
  } else {
    layout_.timeline = draw_timeline(browser_, size.width, charset_);
    lines.push_back(layout_.timeline.line);
    size_t from_top = 0;
    append(window(draw_messages(browser_, size.width, charset_), from_top, room() / 2));
    const Lines details = draw_details({size.width, room() * 2 / 3});
    draw_table(lines, {size.width, room() - details.size()});
    append(details);
  }
  lines.resize(std::max<size_t>(size.height, 2) - 1);
  lines.push_back(draw_footer(size.width));
  return lines;
}

void run_tui(Feed& feed, const TuiSettings& settings, int stop_fd) {
  Terminal terminal;
  App app(feed, settings, terminal.charset());
  while (!app.done()) {
    terminal.draw(app.draw(Terminal::size()));
    if (feed.over()) return;
    const Terminal::Event event = terminal.wait(feed.wake_fd(), stop_fd);
    if (event == Terminal::Event::stop) return;
    // Keys first, since they were meant for what is on the screen.
    for (std::optional<KeyPress> press; !app.done() && (press = terminal.read_key());) app.handle(*press);
    if (event == Terminal::Event::wake) app.take_news();
  }
}

}  // namespace kerntop
