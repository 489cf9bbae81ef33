#include "tui/details.hpp"

#include <numeric>

#include <fmt/core.h>

#include "base/units.hpp"
#include "tui/row_text.hpp"

namespace kerntop {
namespace {

struct FieldText {
  std::string_view name;
  std::string operator()(std::monostate /*null*/) const { return "none"; }
  std::string operator()(bool value) const { return value ? "yes" : "no"; }
  std::string operator()(int64_t value) const {
    if (value >= 0 && name.ends_with("_ns")) return format_duration(value);
    return value >= 0 && name.ends_with("_bytes") ? format_value(Unit::bytes, value) : std::to_string(value);
  }
  std::string operator()(const std::string& value) const { return value; }
  std::string operator()(const std::vector<std::string>& values) const { return join(values, " < "); }
  std::string operator()(const std::vector<int64_t>& values) const {
    std::vector<std::string> texts;
    texts.reserve(values.size());
    for (const int64_t value : values) texts.push_back(std::to_string(value));
    return join(texts, " > ");
  }
};

// Packs "name value" pairs into lines, without breaking a pair that fits in one.
class PairList {
 public:
  PairList(Lines& lines, size_t width, Charset charset) : lines_(lines), width_(width), charset_(charset) {}

  void add(const std::string& name, const std::string& raw) {
    const std::string value = printable(raw, charset_);
    const size_t needed = name.size() + display_width(value) + 3;
    if (needed > width_ + 1) {
      add_wrapped(lines_, name + " " + raw, width_, charset_);
    } else {
      if (!open_ || lines_.back().width() + needed > width_ + 1) lines_.emplace_back();
      lines_.back().add(" " + name + " ", Style::faint).add(value + " ");
    }
    open_ = needed <= width_ + 1;
  }

  void add_fields(const Label& label) {
    for (const Field& field : label.fields) {
      if (field.name == "explained_by") continue;
      std::string name =
          field.name == "frames" ? "stack" : (field.name == "user_frames" ? "user stack" : field.name);
      for (const std::string_view unit : {"_ns", "_bytes"}) {
        if (name.ends_with(unit)) name.resize(name.size() - unit.size());
      }
      const std::string text = std::visit(FieldText{field.name}, field.value);
      if (!text.empty()) add(name, text);
    }
  }

 private:
  Lines& lines_;
  size_t width_;
  Charset charset_;
  bool open_ = false;
};

void add_histogram(Lines& lines, const std::string& title, const Histogram& histogram, size_t width,
                   Charset charset) {
  constexpr uint32_t kMostRows = 8;
  if (histogram.empty()) return;
  const uint32_t first = histogram.bins().front().bucket / Histogram::kPerOctave;
  const uint32_t octaves = histogram.bins().back().bucket / Histogram::kPerOctave - first + 1;
  const uint32_t per_row = (octaves + kMostRows - 1) / kMostRows;
  std::vector<Value> counts((octaves + per_row - 1) / per_row);
  for (const Histogram::Bin& bin : histogram.bins()) {
    Value& count = counts[(bin.bucket / Histogram::kPerOctave - first) / per_row];
    count = saturating_sum(count, bin.count);
  }
  const auto most = static_cast<double>(*std::max_element(counts.begin(), counts.end()));
  const auto bound = [&](uint32_t row) {
    return format_duration(Histogram::lower_bound(
        std::min((first + row * per_row) * Histogram::kPerOctave, Histogram::kBuckets)));
  };
  lines.emplace_back(" " + title, Style::faint);
  for (uint32_t row = 0; row < counts.size(); ++row) {
    Line line(fmt::format(" {:>7} to {:<7}{:>7} ", bound(row), bound(row + 1),
                          format_value(Unit::count, counts[row])));
    lines.push_back(line.add(draw_bar(static_cast<double>(counts[row]) / most,
                                      std::min<size_t>(width - std::min(width, line.width()), 50), charset)));
  }
}

// The row's value in another snapshot; negative if the tab was not collected then.
double level_in(const SnapshotPtr& snapshot, const Filter& filter, const std::vector<Filter::Focus>& path,
                const Measure& measure) {
  const auto column = snapshot ? snapshot->spec->measure(measure.id) : std::nullopt;
  if (!column || !snapshot->health.collected() || snapshot->interval_ns == 0) return -1;
  Query query{filter, {}, *column, true, 0};
  for (const Filter::Focus& step : path)
    query.levels.push_back(snapshot->spec->dimension(step.dimension).value_or(0));
  if (!query.filter.focus) query.filter.focus = path[0];
  View view(snapshot, query);
  View::Row row = View::kRoot;
  for (const Filter::Focus& step : path) {
    View::Rows rows = view.children(row);
    while (!rows.empty() && view.key(rows.first) != step.label->key) ++rows.first;
    if (rows.empty()) return 0;
    row = rows.first;
  }
  const auto value = static_cast<double>(view.value(row, *column));
  return measure.is_counter() && value > 0
             ? value * kSecond / static_cast<double>(std::max(snapshot->interval_ns, 100 * kMillisecond))
             : value;
}

}  // namespace

Line Details::history(Browser& browser, const std::vector<Filter::Focus>& path, size_t width,
                      Charset charset) {
  const Browser::Tab& tab = browser.tab();
  const Measure& measure = tab.spec->measures[tab.sort < Query::kByPid ? tab.sort : tab.spec->main_measure()];
  const Filter filter = browser.filter();
  uint64_t subject = mix(hash_text(tab.spec->id + measure.id + filter.search + filter.user),
                         filter.focus ? filter.focus->label->key : 0);
  for (const int32_t pid : filter.pids) subject = mix(subject, static_cast<uint64_t>(pid));
  for (const Filter::Focus& step : path) subject = mix(subject, step.label->key);
  if (std::exchange(subject_, subject) != subject || levels_.size() > 1000) {
    levels_.clear();
    more_levels_ = {};
  }

  const size_t end = std::max(browser.shown_position().value_or(0) + 1, browser.feed().begin());
  const size_t begin =
      end - std::min({end - browser.feed().begin(), width - std::min<size_t>(width, 34), size_t{60}});
  const auto take_result = [&] {
    if (const auto* more = more_levels_.result()) levels_.insert(more->begin(), more->end());
    if (!more_levels_.waiting()) more_levels_ = {};
  };
  take_result();
  std::vector<size_t> missing;
  for (size_t index = begin; index < end; ++index) {
    if (!levels_.contains(index)) missing.push_back(index);
  }
  if (!missing.empty() && !more_levels_.sent()) {
    more_levels_ = {browser.feed(),
                    [=, id = tab.spec->id](FrameStore& store, std::map<size_t, double>& levels) {
                      const size_t index = missing[levels.size()];
                      const FramePtr frame = store.frame(index, id);
                      levels[index] = level_in(frame ? frame->tab(id) : nullptr, filter, path, measure);
                      return static_cast<double>(levels.size()) / static_cast<double>(missing.size());
                    }};
    take_result();
  }
  if (levels_.empty() && more_levels_.waiting())
    return Line(fmt::format(" history {:.0f}%", more_levels_.progress() * 100), Style::faint);
  std::vector<double> shown;
  for (size_t index = begin; index < end; ++index)
    shown.push_back(levels_.contains(index) ? levels_[index] : -1);
  const double peak = std::accumulate(shown.begin(), shown.end(), 0.0,
                                      [](double most, double each) { return std::max(most, each); });
  std::string marks;
  for (const double level : shown) marks += spark(level / std::max(peak, 1e-9), charset);
  const std::string top = format_value(measure.unit, static_cast<Value>(std::min(peak, 9e18)));
  return Line(" history ", Style::faint)
      .add(marks, Style::bar)
      .add(fmt::format(" {} up to {}{}", measure.title, top, measure.is_counter() ? "/s" : ""), Style::faint);
}

Lines Details::draw(Browser& browser, size_t width, Charset charset) {
  Tree& tree = browser.tree();
  if (!tree.selected_row()) return {Line(" No row is selected.", Style::faint)};
  View& view = *tree.view();
  const View::Row row = *tree.selected_row();
  const Label& label = view.label(row);

  Lines lines;
  add_wrapped(lines, view.dimension(row).id + " " + caption(label), width, charset, Style::strong);
  PairList facts(lines, width, charset);
  if (label.tid != 0) facts.add("pid", std::to_string(label.pid));
  facts.add_fields(label);
  if (is_task_dimension(view.dimension(row).id)) {
    if (view.dimension(row).id == kThread && !command_of(view, row).empty())
      facts.add("command", command_of(view, row));
    for (const std::string_view level : {kUser, kContainer, kCgroup}) {
      const LabelPtr shared = level != view.dimension(row).id ? shared_by_all(view, row, level) : nullptr;
      if (shared) facts.add(std::string(level), shared->name);
      if (shared && level == kCgroup) facts.add_fields(*shared);
    }
  }
  PairList measures(lines, width, charset);
  for (size_t index = 0; index < view.spec().measures.size(); ++index) {
    measures.add(view.spec().measures[index].title,
                 format_value(view.spec().measures[index].unit, view.value(row, index)));
  }

  std::vector<std::string> answers;
  for (const Answer& answer : look_up(*browser.frame(), view, row, 4))
    answers.push_back(fmt::format("{} {:.0f}%", caption(*answer.label), answer.share * 100));
  if (!answers.empty())
    PairList(lines, width, charset).add(view.spec().presentation.lookup->title, join(answers, ", "));

  std::vector<Filter::Focus> path;
  for (size_t entry = tree.selected(); entry != Tree::kTop; entry = tree.entries()[entry].parent) {
    const View::Row step = tree.entries()[entry].row;
    path.insert(path.begin(), {view.dimension(step).id, view.shared_label(step)});
  }
  if (browser.position()) lines.push_back(history(browser, path, width, charset));
  add_histogram(lines, view.spec().histogram, view.histogram(row), width, charset);
  return lines;
}

}  // namespace kerntop
