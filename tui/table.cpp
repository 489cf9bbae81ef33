#include "tui/table.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/units.hpp"
#include "tui/row_text.hpp"

namespace kerntop {

Table::Table(Tree& tree, const Frame& frame, const Options& options)
    : tree_(tree),
      view_(*tree.view()),
      frame_(frame),
      options_(options),
      charset_(options.abilities.charset),
      bar_measure_(view_.query().sort < Query::kByPid ? view_.query().sort : view_.spec().main_measure()),
      stacked_(view_.spec().stacked()) {
  lay_out();
}

bool Table::is_rate(const Measure& measure) const {
  return options_.rates && measure.is_counter() && measure.unit != Unit::nanoseconds;
}

std::string Table::sort_mark(size_t column) const {
  if (view_.query().sort != column) return {};
  return view_.query().descending ? glyph(charset_, "▼", "v") : glyph(charset_, "▲", "^");
}

std::string Table::title_of(size_t measure) const {
  const Measure& how = view_.spec().measures[measure];
  return how.title + (is_rate(how) ? "/s" : "") + sort_mark(measure);
}

Line Table::heading(size_t rows_above, size_t rows_below) const {
  const std::string levels = upper(join(view_.spec().level_ids(view_.query().levels), " / "));
  const std::string mark =
      view_.query().sort == Query::kByPid ? " PID" + sort_mark(Query::kByPid) : sort_mark(Query::kByName);
  const size_t room = name_width_ - std::min(name_width_, display_width(mark));
  Line line(pad_right(ellipsize(" " + levels, room, charset_) + mark, name_width_),
            mark.empty() ? Style::heading : Style::sorted);
  for (const Column& column : columns_) {
    line.add(
        column.measure ? pad_left(column.title, column.width) : pad_right("  " + column.title, column.width),
        view_.query().sort == column.measure ? Style::sorted : Style::heading);
  }
  if (share_width_ != 0) line.add(pad_left("%", share_width_), Style::heading);
  std::string hidden;
  for (const auto& [rows, arrow] :
       {std::pair(rows_above, glyph(charset_, "↑", "^")), std::pair(rows_below, glyph(charset_, "↓", "v"))}) {
    if (rows > 0) hidden += fmt::format(" {}{}", arrow, format_value(Unit::count, static_cast<Value>(rows)));
  }
  return line.pad_to(options_.width - std::min(options_.width, display_width(hidden)), Style::heading)
      .add(hidden, Style::heading);
}

std::vector<std::optional<size_t>> Table::sort_columns() const {
  std::vector<std::optional<size_t>> under(name_width_, Query::kByName);
  for (const Column& column : columns_) under.insert(under.end(), column.width, column.measure);
  under.resize(options_.width);
  return under;
}

Line Table::name(size_t entry) {
  const Charset charset = charset_;
  const auto& entries = tree_.entries();
  const Tree::Entry& own = entries[entry];
  std::string guides;
  if (own.parent != Tree::kTop) {
    guides = own.last ? glyph(charset, "└─", "`-") : glyph(charset, "├─", "|-");
    for (size_t above = own.parent; entries[above].parent != Tree::kTop; above = entries[above].parent) {
      guides.insert(0, entries[above].last ? "  " : glyph(charset, "│ ", "| "));
    }
  }
  const char* fold = own.open ? glyph(charset, "▾ ", "- ") : glyph(charset, "▸ ", "+ ");
  const char* leaf = guides.empty() ? "  " : glyph(charset, "─ ", "- ");
  Line line(clip(" " + guides + (view_.has_shown_children(own.row) ? fold : leaf), name_width_),
            Style::faint);

  const Label& label = view_.label(own.row);
  Style style = label.exited || label.key <= unknown_label()->key ? Style::faint : Style::plain;
  if (label.flag("deadlock")) style = Style::error;
  line.add(
      ellipsize(printable(row_name(view_, own.row, tree_.parent_row(entry), options_.max_depth), charset),
                name_width_ - line.width(), charset),
      style);
  return line.pad_to(name_width_);
}

// In colour a part is a solid block, and otherwise its letter. Idle time is dots either way.
std::string Table::part_mark(const Measure& part) const {
  if (part.symbol == '.') return glyph(charset_, "·", ".");
  return options_.abilities.colours && charset_ == Charset::utf8 ? "▆" : std::string(1, part.symbol);
}

// The last part is idle time. It only fills what is left of one thread's interval, so that a process's
// sleeping threads do not crowd out its stalled ones.
Line Table::stacked_bar(View::Row row) {
  std::vector<std::pair<std::string, double>> parts;
  for (size_t measure = 0; measure < view_.spec().measures.size(); ++measure) {
    if (const Measure& part = view_.spec().measures[measure]; part.symbol != 0)
      parts.emplace_back(part_mark(part), static_cast<double>(std::max<Value>(view_.value(row, measure), 0)));
  }
  double busy = 0;
  for (size_t index = 0; index + 1 < parts.size(); ++index) busy += parts[index].second;
  const double whole = std::max({busy, static_cast<double>(view_.snapshot().interval_ns), 1.0});
  parts.back().second = std::min(parts.back().second, whole - busy);

  Line bar;
  double sum = 0;
  for (size_t index = 0; index < parts.size(); ++index) {
    sum += parts[index].second;
    const auto end = static_cast<size_t>(std::lround(sum / whole * static_cast<double>(bar_width_ - 1)));
    std::string marks;
    for (size_t column = bar.width(); column < end; ++column) marks += parts[index].first;
    bar.add(marks, part_style(index));
  }
  return bar;
}

Line Table::row(size_t entry) {
  const View::Row row = tree_.entries()[entry].row;
  if (row == View::kRoot) {
    const char* fold = tree_.entries()[entry].open ? glyph(charset_, "▾", "-") : glyph(charset_, "▸", "+");
    return Line(fmt::format(" {} {} more with nothing to report", fold, tree_.idle_rows()),
                options_.has_selection && entry == tree_.selected() ? Style::selected : Style::faint);
  }
  Line line = name(entry);
  for (const Column& column : columns_) {
    if (!column.measure) {
      line.add(pad_right("  " + ellipsize(printable(column.text(row), charset_), column.width - 2, charset_),
                         column.width),
               column.place == Place::command ? Style::faint : Style::plain);
      continue;
    }
    const Measure& measure = view_.spec().measures[*column.measure];
    const Value value = view_.value(row, *column.measure);
    const std::string text = is_rate(measure) ? format_rate(measure.unit, value, view_.snapshot().interval_ns)
                                              : format_value(measure.unit, value);
    line.add(pad_left(text, column.width), value != 0 && value != kUnknown ? Style::plain : Style::faint);
  }
  const Value value = view_.value(row, bar_measure_);
  if (share_width_ != 0)
    line.add(
        pad_left(format_percent(value, view_.value(tree_.parent_row(entry), bar_measure_)), share_width_),
        Style::faint);
  if (options_.has_selection && entry == tree_.selected()) line.restyle(Style::selected);
  if (bar_width_ == 0) return line;
  const auto total = static_cast<double>(std::max<Value>(view_.value(View::kRoot, bar_measure_), 1));
  return line.add(" ").add(
      stacked_ ? stacked_bar(row)
               : draw_bar(static_cast<double>(value) / total, bar_width_ - 1, charset_,
                          view_.spec().wait_measure() == bar_measure_ ? Style::warning : Style::bar));
}

Line Table::legend() const {
  Line line;
  size_t index = 0;
  for (const Measure& measure : view_.spec().measures) {
    if (measure.symbol != 0)
      line.add(" ").add(part_mark(measure), part_style(index++)).add(" " + measure.title, Style::faint);
  }
  return line;
}

}  // namespace kerntop
