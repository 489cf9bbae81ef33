#include "tui/table.hpp"

#include <cmath>
#include <numeric>

#include "base/units.hpp"

namespace kerntop {

Table::Table(Tree& tree, const Options& options)
    : tree_(tree),
      view_(*tree.view()),
      options_(options),
      bar_measure_(view_.query().sort < Query::kByPid ? view_.query().sort
                                                      : view_.spec().measure(view_.spec().sort).value()),
      stacked_(view_.spec().stacked()) {
  lay_out();
}

bool Table::is_rate(const Measure& measure) const {
  return options_.rates && measure.is_counter() && measure.unit != Unit::nanoseconds;
}

std::string Table::sort_mark(size_t column) const {
  if (view_.query().sort != column) return {};
  return view_.query().descending ? glyph(options_.charset, "▼", "v") : glyph(options_.charset, "▲", "^");
}

void Table::lay_out() {
  constexpr size_t kValueWidth = 6;
  const std::vector<Measure>& measures = view_.spec().measures;
  const size_t width = options_.width;
  name_width_ = std::min(width, std::max<size_t>(width < 60 ? 14 : 26, width / 4));
  bar_width_ = width < 60 ? 0 : (stacked_ ? 20 : 10) + 1;
  share_width_ = width >= 72 && !stacked_ && measures[bar_measure_].across_rows == Rule::sum ? 5 : 0;
  size_t spare = width - name_width_ - bar_width_ - share_width_;

  std::vector<size_t> by_rank(measures.size());
  std::iota(by_rank.begin(), by_rank.end(), 0);
  const auto rank = [&](size_t measure) { return measure == bar_measure_ ? -1 : measures[measure].rank; };
  std::stable_sort(by_rank.begin(), by_rank.end(),
                   [&](size_t left, size_t right) { return rank(left) < rank(right); });
  for (const size_t measure : by_rank) {
    std::string title =
        measures[measure].title + (is_rate(measures[measure]) ? "/s" : "") + sort_mark(measure);
    const size_t needed = std::max(display_width(title), kValueWidth) + 1;
    if (needed > spare) break;
    spare -= needed;
    columns_.push_back({measure, std::move(title), needed});
  }
  std::sort(columns_.begin(), columns_.end(),
            [](const Column& left, const Column& right) { return left.measure < right.measure; });
  const size_t for_bar = bar_width_ == 0 ? 0 : std::min<size_t>(spare / 3, 30);
  bar_width_ += for_bar;
  name_width_ += spare - for_bar;
}

Line Table::heading() const {
  std::vector<std::string> levels;
  for (const size_t level : view_.query().levels) levels.push_back(upper(view_.spec().dimensions[level].id));
  const std::string mark =
      view_.query().sort == Query::kByPid ? " PID" + sort_mark(Query::kByPid) : sort_mark(Query::kByName);
  const size_t room = name_width_ - std::min(name_width_, display_width(mark));
  Line line(pad_right(ellipsize(" " + join(levels, " / "), room, options_.charset) + mark, name_width_),
            mark.empty() ? Style::heading : Style::sorted);
  for (const Column& column : columns_)
    line.add(pad_left(column.title, column.width),
             view_.query().sort == column.measure ? Style::sorted : Style::heading);
  if (share_width_ != 0) line.add(pad_left("%", share_width_), Style::heading);
  return line.pad_to(options_.width, Style::heading);
}

std::vector<std::optional<size_t>> Table::sort_columns() const {
  std::vector<std::optional<size_t>> under(name_width_, Query::kByName);
  for (const Column& column : columns_) under.insert(under.end(), column.width, column.measure);
  under.resize(options_.width);
  return under;
}

Line Table::name(size_t entry) {
  const Charset charset = options_.charset;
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
      ellipsize(printable(caption(label, options_.max_depth), charset), name_width_ - line.width(), charset),
      style);
  return line.pad_to(name_width_);
}

// The last part is idle time. It only fills what is left of one thread's interval, so that a process's
// sleeping threads do not crowd out its stalled ones.
Line Table::stacked_bar(View::Row row) {
  std::vector<std::pair<char, double>> parts;
  for (size_t measure = 0; measure < view_.spec().measures.size(); ++measure) {
    if (const char symbol = view_.spec().measures[measure].symbol)
      parts.emplace_back(symbol, static_cast<double>(std::max<Value>(view_.value(row, measure), 0)));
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
    bar.add(std::string(end - std::min(end, bar.width()), parts[index].first), part_style(index));
  }
  return bar;
}

Line Table::row(size_t entry) {
  const View::Row row = tree_.entries()[entry].row;
  Line line = name(entry);
  for (const Column& column : columns_) {
    const Measure& measure = view_.spec().measures[column.measure];
    const Value value = view_.value(row, column.measure);
    const std::string text = is_rate(measure) ? format_rate(measure.unit, value, view_.snapshot().interval_ns)
                                              : format_value(measure.unit, value);
    line.add(pad_left(text, column.width), value > 0 ? Style::plain : Style::faint);
  }
  const Value value = view_.value(row, bar_measure_);
  if (share_width_ != 0)
    line.add(
        pad_left(format_percent(value, view_.value(tree_.parent_row(entry), bar_measure_)), share_width_),
        Style::faint);
  if (entry == tree_.selected()) line.restyle(Style::selected);
  if (bar_width_ == 0) return line;
  const auto total = static_cast<double>(std::max<Value>(view_.value(View::kRoot, bar_measure_), 1));
  return line.add(" ").add(
      stacked_ ? stacked_bar(row)
               : draw_bar(static_cast<double>(value) / total, bar_width_ - 1, options_.charset));
}

Line Table::legend() const {
  Line line;
  size_t index = 0;
  for (const Measure& measure : view_.spec().measures) {
    if (measure.symbol != 0)
      line.add(" ")
          .add(std::string(1, measure.symbol), part_style(index++))
          .add(" " + measure.title + " ", Style::faint);
  }
  return line;
}

}  // namespace kerntop
