#include "tui/details.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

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
      std::string name = field.name == "frames" ? "stack" : field.name;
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

// The label that all of a row's facts share, if there is one.
const Label* shared_by_all(const View& view, View::Row row, std::string_view id) {
  if (!view.spec().dimension(id)) return nullptr;
  const size_t dimension = *view.spec().dimension(id);
  const auto facts = view.facts(row);
  const uint32_t ref = view.snapshot().ref(facts[0], dimension);
  const bool shared = std::all_of(facts.begin(), facts.end(),
                                  [&](uint32_t fact) { return view.snapshot().ref(fact, dimension) == ref; });
  return shared && ref != 0 ? view.snapshot().labels[dimension][ref].get() : nullptr;
}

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
  // Frames have to be unpacked for this, so large tabs get a shorter history.
  constexpr size_t kFactsPerKey = 30'000;
  const Browser::Tab& tab = browser.tab();
  const Measure& measure =
      tab.spec->measures[tab.sort < Query::kByPid ? tab.sort : tab.spec->measure(tab.spec->sort).value()];
  const Filter filter = browser.filter();
  uint64_t subject =
      mix(hash_text(tab.spec->id + measure.id + filter.search), filter.focus ? filter.focus->label->key : 0);
  for (const int32_t pid : filter.pids) subject = mix(subject, static_cast<uint64_t>(pid));
  for (const Filter::Focus& step : path) subject = mix(subject, step.label->key);
  if (std::exchange(subject_, subject) != subject || levels_.size() > 1000) levels_.clear();

  const View& view = *browser.tree().view();
  const size_t end = browser.position().value_or(0) + 1;
  const size_t affordable = kFactsPerKey / (view.snapshot().size() + 1);
  const size_t span =
      std::min({end - browser.feed().begin(), width - std::min<size_t>(width, 34), size_t{60}});
  size_t begin = end - std::min(span, affordable + 1);
  while (begin > end - span && levels_.find(begin - 1) != nullptr) --begin;
  double peak = 0;
  for (size_t index = begin; index < end; ++index) {
    const auto [level, created] = levels_.insert(index);
    if (created) {
      const FramePtr frame = browser.feed().frame(index, tab.spec->id);
      *level = level_in(frame ? frame->tab(tab.spec->id) : nullptr, filter, path, measure);
    }
    peak = std::max(peak, *level);
  }
  std::string marks;
  for (size_t index = begin; index < end; ++index)
    marks += spark(levels_[index] / std::max(peak, 1e-9), charset);
  const std::string top = format_value(measure.unit, static_cast<Value>(std::min(peak, 9e18)));
  return Line(" history ", Style::faint)
      .add(marks, Style::bar)
      .add(fmt::format(" {} up to {}{}", measure.title, top, measure.is_counter() ? "/s" : ""), Style::faint);
}

Lines Details::draw(Browser& browser, size_t width, Charset charset) {
  Tree& tree = browser.tree();
  if (tree.entries().empty()) return {Line(" No row is selected.", Style::faint)};
  View& view = *tree.view();
  const View::Row row = tree.entries()[tree.selected()].row;
  const Label& label = view.label(row);

  Lines lines;
  add_wrapped(lines, view.dimension(row).id + " " + caption(label), width, charset, Style::strong);
  PairList facts(lines, width, charset);
  if (label.tid != 0) facts.add("pid", std::to_string(label.pid));
  facts.add_fields(label);
  if (const Label* cgroup = shared_by_all(view, row, kCgroup);
      cgroup != nullptr && (view.dimension(row).id == kProcess || view.dimension(row).id == kThread)) {
    facts.add("cgroup", cgroup->name);
    facts.add_fields(*cgroup);
  }
  PairList measures(lines, width, charset);
  for (size_t index = 0; index < view.spec().measures.size(); ++index) {
    measures.add(view.spec().measures[index].title,
                 format_value(view.spec().measures[index].unit, view.value(row, index)));
  }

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
