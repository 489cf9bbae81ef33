#include <fmt/core.h>

#include "tui/app.hpp"
#include "tui/table.hpp"

namespace kerntop {
namespace {

std::string why_empty(Browser& browser) {
  const View* view = browser.tree().view();
  if (const auto part = browser.totals_progress(); part && browser.tab().cumulative)
    return fmt::format("Adding up the frames: {:.0f}%", *part * 100);
  if (view == nullptr) {
    const bool waiting = !browser.shown_position() || (browser.feed().live() && !browser.held());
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
    Table table(tree, *browser_.frame(),
                {size.width, abilities_, browser_.max_depth(), !browser_.tab().cumulative,
                 selected_finding() == nullptr});
    const bool has_legend = browser_.tab().spec->stacked() && size.height > 4;
    layout_.heading_row = lines.size();
    layout_.sort_columns = table.sort_columns();
    layout_.table_rows = size.height - (has_legend ? 2 : 1);
    layout_.first_entry = tree.scroll_into(layout_.table_rows);
    const size_t last_entry = std::min(tree.entries().size(), layout_.first_entry + layout_.table_rows);
    lines.push_back(table.heading(layout_.first_entry, tree.entries().size() - last_entry));
    for (size_t entry = layout_.first_entry; entry < last_entry; ++entry) lines.push_back(table.row(entry));
    if (has_legend && !tree.entries().empty()) {
      lines.resize(end - 1);
      lines.push_back(table.legend());
    }
  }
  if (tree.entries().empty()) add_wrapped(lines, why_empty(browser_), size.width, charset_, Style::faint);
  lines.resize(end);
}

Lines App::draw_details(Size size) {
  if (!shows_details_ || size.height < 2) return {};
  const Lines all = details_.draw(browser_, size.width, charset_);
  Lines shown = window(all, details_scroll_, size.height - 1);
  const std::string title = shown.size() < all.size() ? " Details (J and K scroll) " : " Details ";
  // A pane that opened by itself keeps its height, so that the table does not jump.
  if (!wants_details_) shown.resize(size.height - 1);
  const char* dash = glyph(charset_, "─", "-");
  std::string rule = dash + title;
  for (size_t column = title.size() + 1; column < size.width; ++column) rule += dash;
  shown.insert(shown.begin(), Line(rule, Style::faint));
  return shown;
}

Line App::draw_footer(size_t width) {
  if (saving_.result() != nullptr) message_ = *std::exchange(saving_, {}).result();
  Line line;
  if (prompt_)
    line.add(" " + prompt_->label + ": ", Style::key)
        .add(printable(prompt_->text, charset_))
        .add(" ", Style::selected);
  if (!message_.empty()) line.add(" " + printable(message_, charset_), Style::warning);
  if (line.width() > 0) return line;

  using Hints = std::vector<std::pair<const char*, const char*>>;
  const std::vector<Measure>& measures = browser_.tab().spec->measures;
  const bool leads_on = std::any_of(measures.begin(), measures.end(),
                                    [](const Measure& each) { return !each.explained_by.empty(); });
  Hints hints{{"?", "Help"},
              {"q", "Quit"},
              {"/", "Search"},
              {"f", "Findings"},
              {"Enter", selected_finding() != nullptr ? "Evidence"
                        : leads_on                    ? "Why"
                                                      : "Details"},
              {"e", "Explain"},
              {"g", "Group"},
              {"< >", "Sort"},
              {"[ ]", "Time"},
              {"!", "Incidents"},
              {"m", "Peak"},
              {"p", "Pid"},
              {"u", "User"}};
  if (browser_.held() && browser_.feed().live()) hints.insert(hints.begin() + 2, {"l", "Live"});
  if (!browser_.held() && browser_.feed().live()) hints.emplace_back("Space", "Pause");
  hints.emplace_back("c", "Cumulative");
  if (leads_on) hints.emplace_back("i", "Details");
  if (overlay_ && overlay_->is_menu()) hints = {{"Up Down", "Select"}, {"Enter", "Go"}, {"Esc", "Close"}};
  if (overlay_ && !overlay_->is_menu()) hints = {{"Up Down PgUp PgDn", "Scroll for more"}, {"Esc", "Close"}};
  if (overlay_ && overlay_->enter_hint() != nullptr)
    hints.insert(hints.begin(), {"Enter", overlay_->enter_hint()});
  for (const auto& [keys, action] : hints) {
    const Line hint = Line(fmt::format(" {}", keys), Style::key).add(fmt::format(" {} ", action));
    if (line.width() + hint.width() > width + 1) break;
    line.add(hint);
  }
  return line;
}

Lines App::draw(Size size) {
  layout_ = {};
  Lines lines{draw_header(browser_, size.width, charset_)};
  const auto room = [&] { return size.height - std::min(size.height, lines.size() + 1); };
  const auto append = [&](const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); };
  if (!overlay_ && !settings_.hides_machine && browser_.frame() && size.height >= 16) {
    append(draw_machine(*browser_.frame(), size.width, charset_));
    // Each ten lines beyond the usual screen give the CPUs one.
    append(draw_cpus(*browser_.frame(), {size.width, (size.height - std::min<size_t>(size.height, 20)) / 10},
                     charset_));
  }
  TabBar tab_bar = draw_tab_bar(browser_, size.width);
  layout_.tab_row = lines.size();
  layout_.tab_ends = std::move(tab_bar.ends);
  lines.push_back(std::move(tab_bar.line));
  if (overlay_) {
    append(overlay_->draw({size.width, room()}, charset_));
  } else {
    layout_.timeline = draw_timeline(browser_, size.width, charset_);
    lines.push_back(layout_.timeline.line);
    // Live, the time that matters is now, unless there is room to spare.
    if (size.height >= (browser_.feed().live() && !browser_.held() ? 30 : 20))
      lines.push_back(layout_.timeline.axis);
    if (browser_.tab().spec->presentation.looks_for_stalls && browser_.frame()) {
      layout_.findings_row = lines.size();
      append(pane_.draw(browser_.report(), browser_.frame()->time_ns,
                        {size.width, std::min(room() * 3 / 5, std::max<size_t>(room() / 3, 10))}, charset_));
      layout_.findings_rows = lines.size() - layout_.findings_row;
    }
    size_t from_top = 0;
    append(window(draw_messages(browser_, size.width, charset_), from_top, room() / 2));
    shows_details_ = wants_details_.value_or(size.width >= 120 && size.height >= 40);
    const Lines details = draw_details({size.width, wants_details_ ? room() * 2 / 3 : room() / 4});
    draw_table(lines, {size.width, room() - details.size()});
    append(details);
  }
  lines.resize(std::max<size_t>(size.height, 2) - 1);
  lines.push_back(draw_footer(size.width));
  return lines;
}

void run_tui(Screen& screen, Feed& feed, const TuiSettings& settings) {
  App app(feed, settings, screen.abilities());
  while (!app.done()) {
    screen.draw(app.draw(screen.size()), app.take_redraw());
    if (feed.over()) return;
    const Screen::Event event = screen.wait(feed.wake_fd());
    if (event == Screen::Event::stop) return;
    // Keys first, since they were meant for what is on the screen.
    for (std::optional<KeyPress> press; !app.done() && (press = screen.read_key());) app.handle(*press);
    if (event == Screen::Event::wake) app.take_news();
  }
}

}  // namespace kerntop
