#include "tui/banner.hpp"

#include "tui/findings_pane.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "base/units.hpp"

namespace kerntop {
namespace {

Line draw_modes(Browser& browser, Charset charset) {
  Line line;
  // A tab that has no room for the findings says that there are some.
  const std::vector<Finding>& findings = browser.report().findings;
  if (!browser.tab().spec->presentation.looks_for_stalls && !findings.empty() &&
      findings[0].severity() > Severity::note)
    line.add(severity_mark(findings[0].severity(), charset)).add(std::to_string(findings.size()));
  const Filter& filter = browser.typed_filter();
  const auto add_filter = [&](const std::string& raw) {
    line.add(" " + ellipsize(printable(raw, charset), 28, charset), Style::warning);
  };
  if (filter.focus) add_filter(filter.focus->dimension + ":" + caption(*filter.focus->label));
  std::vector<std::string> pids;
  for (const int32_t pid : filter.pids) pids.push_back(std::to_string(pid));
  if (!pids.empty()) add_filter("pid:" + join(pids, ","));
  if (!filter.user.empty()) add_filter("user:" + filter.user);
  if (!filter.search.empty()) add_filter("search:" + filter.search);
  if (browser.tab().cumulative) line.add(" cumulative", Style::key);

  const Feed& feed = browser.feed();
  const auto position = browser.shown_position();
  if (!position) return line;
  if (!feed.live()) {
    if (!browser.tab().cumulative)
      line.add(fmt::format(" frame {}/{}", *position + 1, feed.end()), Style::key);
  } else if (browser.held()) {
    int64_t behind_ns = 0;
    for (size_t index = std::max(*position + 1, feed.begin()); index < feed.end(); ++index)
      behind_ns += feed.summary(index).interval_ns;
    line.add(" ").add(behind_ns > 0 ? fmt::format(" PAUSED -{} ", format_duration(behind_ns)) : " PAUSED ",
                      Style::sorted);
  } else {
    line.add(" live", Style::faint);
  }
  return line;
}

Line draw_axis(const Feed& feed, const Timeline& timeline, Charset charset) {
  constexpr size_t kColumnsApart = 16;
  if (timeline.columns == 0) return {};
  const bool days =
      feed.summary(feed.end() - 1).time_ns - feed.summary(feed.begin()).time_ns > 24 * 3600 * kSecond;
  Line axis;
  for (size_t column = 0; column < timeline.columns; column += kColumnsApart) {
    const std::string time =
        format_local(feed.summary(timeline.frame_at(column)).time_ns, days ? "%m-%d %H:%M" : "%T");
    axis.pad_to(timeline.first_column + column).add(glyph(charset, "╵", "'") + time, Style::faint);
  }
  return axis;
}

}  // namespace

Line draw_header(Browser& browser, size_t width, Charset charset) {
  Line left(" kerntop", Style::key);
  const FramePtr& frame = browser.frame();
  if (!frame) return left;
  // The totals of a tab that was started later cover less time than the others'.
  const View* view = browser.tree().view();
  const bool own_span = browser.tab().cumulative && view != nullptr;
  Line right("  " + format_duration(own_span ? view->snapshot().interval_ns : frame->interval_ns));
  right.add(fmt::format("  lost {}", format_value(Unit::count, frame->lost())),
            frame->lost() > 0 ? Style::error : Style::plain);
  if (frame->cost_ns != kUnknown)
    right.add(fmt::format("  cost {}", format_percent(frame->cost_ns, frame->interval_ns)));

  std::string load;
  for (const Value hundredths : frame->host.load_hundredths) {
    if (hundredths != kUnknown)
      load += fmt::format("{} {:.1f}", load.empty() ? "  load" : "", static_cast<double>(hundredths) / 100);
  }
  const std::string time = format_local(frame->time_ns, browser.feed().live() ? "  %T" : "  %F %T");
  // The figures get the room of their usual longest, so that no part comes and goes as they change.
  const size_t figures_width = std::max(right.width(), std::strlen("  999ms  lost 0  cost 0.4%"));
  const auto room = [&](size_t more) {
    return width - std::min(width, left.width() + figures_width + time.size() + more);
  };
  if (room(load.size()) < 4) load.clear();
  left.add(ellipsize("  " + printable(frame->host.name, charset), room(load.size()), charset), Style::strong);
  const std::string release = "  " + printable(frame->host.release, charset);
  if (display_width(release) <= room(load.size())) left.add(release, Style::faint);
  left.add(time).add(load);
  return left.pad_to(width - std::min(width, right.width() + 1)).add(right);
}

TabBar draw_tab_bar(Browser& browser, size_t width) {
  const auto& tabs = browser.tabs();
  size_t full_width = 0;
  for (const Browser::Tab& tab : tabs) full_width += tab.spec->title.size() + 4;
  // Where the titles do not fit, they close up, and then go.
  const bool roomy = full_width <= width;
  const bool titled = full_width - tabs.size() + 1 <= width;
  const bool tight = !titled && full_width - 2 * tabs.size() + 2 <= width;
  TabBar bar;
  for (size_t index = 0; index < tabs.size(); ++index) {
    const std::string& title = tabs[index].spec->title;
    if (index == browser.tab_index()) {
      bar.line.add(fmt::format("[{} {}]", browser.key_of(index), title), Style::sorted);
    } else {
      bar.line.add(fmt::format(" {}", browser.key_of(index)), Style::key);
      bar.line.add(titled  ? " " + title + (roomy ? " " : "")
                   : tight ? title
                           : " ",
                   browser.feed().collecting(index) ? Style::plain : Style::faint);
    }
    bar.ends.push_back(bar.line.width());
  }
  return bar;
}

Timeline draw_timeline(Browser& browser, size_t width, Charset charset) {
  const Line modes = draw_modes(browser, charset);
  Timeline timeline;
  timeline.first_column = 1;
  timeline.begin = browser.feed().begin();
  timeline.frames = browser.feed().end() - timeline.begin;
  // The reserve keeps the sparkline still while the position's text changes.
  const size_t reserve = std::max<size_t>(modes.width() + 2, 20);
  timeline.columns = std::min(timeline.frames, width - std::min(width, reserve));

  std::vector<double> levels(timeline.columns, -1);
  for (size_t column = 0; column < levels.size(); ++column) {
    for (size_t index = timeline.frame_at(column); index < timeline.frame_at(column + 1); ++index)
      levels[column] = std::max(levels[column], browser.level_at(index));
  }
  double peak = 1e-9;
  double floor = HUGE_VAL;
  for (const double level : levels) {
    peak = std::max(peak, level);
    if (level >= 0) floor = std::min(floor, level);
  }
  // A gauge is seldom near 0, so it is drawn from its lowest value up.
  if (browser.tab().total_is_counter) floor = 0;
  const size_t position =
      browser.held() && !browser.tab().cumulative ? browser.shown_position().value_or(SIZE_MAX) : SIZE_MAX;
  const TabSpec& spec = *browser.tab().spec;
  // A tab of waits is green only while nothing is wrong.
  const std::vector<Finding>& findings = browser.report().findings;
  const bool troubled = !findings.empty() && findings[0].severity() > Severity::note;
  const Style usual = troubled && spec.wait_measure() == spec.main_measure() ? Style::warning : Style::bar;
  timeline.line.add(" ");
  for (size_t column = 0; column < levels.size(); ++column) {
    bool has_events = false;
    for (size_t index = timeline.frame_at(column); index < timeline.frame_at(column + 1); ++index)
      has_events = has_events || browser.feed().summary(index).has_events;
    const bool here = position >= timeline.frame_at(column) && position < timeline.frame_at(column + 1);
    const double part = levels[column] < 0 ? -1 : (levels[column] - floor) / std::max(peak - floor, 1e-9);
    timeline.line.add(has_events ? "!" : spark(part, charset),
                      here ? Style::marker : (has_events ? Style::error : usual));
  }
  timeline.axis = draw_axis(browser.feed(), timeline, charset);
  timeline.line.pad_to(width - std::min(width, modes.width() + 1)).add(modes);
  return timeline;
}

Lines draw_messages(Browser& browser, size_t width, Charset charset) {
  Lines lines;
  const std::vector<Finding>& findings = browser.report().findings;
  const bool shows_findings = browser.tab().spec->presentation.looks_for_stalls;
  constexpr size_t kMostEvents = 2;
  const std::span events(browser.recent_events());
  for (const Event& event : events.last(std::min(events.size(), kMostEvents))) {
    // While a finding tells of it, that is enough.
    const auto tells = [&](const Finding& finding) {
      return finding.is_momentary() && std::abs(finding.since_ns - event.time_ns) < kSecond;
    };
    if (!shows_findings || std::ranges::none_of(findings, tells))
      add_wrapped(lines, format_local(event.time_ns, "%T ") + event.sentence + ".", width, charset,
                  Style::error);
  }
  add_wrapped(lines, browser.feed().notice(), width, charset, Style::warning);
  const View* view = browser.tree().view();
  if (browser.feed().live() && !browser.feed().collecting(browser.tab_index())) {
    add_wrapped(lines, "Collection is stopped. Press x to start it.", width, charset, Style::warning);
  }
  if (view == nullptr) return lines;
  const Health& health = view->snapshot().health;
  if (!health.reason.empty()) {
    add_wrapped(lines, fmt::format("{}: {}", state_name(health.state), health.reason), width, charset,
                health.state == State::unavailable ? Style::error : Style::warning);
  }
  add_wrapped(lines, health.note, width, charset, Style::warning);
  return lines;
}

}  // namespace kerntop
