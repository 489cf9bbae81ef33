#include "base/text.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "model/quiet.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

// The headline stands alone on its line, and the other findings follow with their severities.
std::string report_text(const Report& report) {
  constexpr size_t kMostTold = 10;
  std::string text = report.headline.empty() ? "" : printable(report.headline) + "\n";
  for (size_t index = 0; index < std::min(report.findings.size(), kMostTold); ++index) {
    const Finding& finding = report.findings[index];
    if (!report.headline.ends_with(finding.sentence))
      text += fmt::format("{}: {}\n", name_of(finding.severity()), printable(finding.sentence));
    if (!finding.confirm.empty() && finding.severity() > Severity::note)
      text += "  confirm: " + printable(finding.confirm) + "\n";
  }
  if (report.findings.size() > kMostTold)
    text += fmt::format("{} more findings are left out.\n", report.findings.size() - kMostTold);
  for (const std::string& gap : report.blind) text += "blind: " + printable(gap) + "\n";
  return text;
}

// Names go last, so that none is ever cut and the numbers line up whatever they hold.
class TextWriter : public Writer {
 public:
  using Writer::Writer;

  std::string render(const Frame& frame) override {
    std::string text = heading(frame) + report_text(report_on(frame));
    for (const Event& event : frame.events())
      text += fmt::format("{} {}.\n", format_utc(event.time_ns), printable(event.sentence));
    for (const SnapshotPtr& tab : shown_tabs(frame)) {
      if (tab->health.state != State::off) text += "\n" + section(tab);
    }
    return text + "\n";
  }

 private:
  static size_t width_of(const Measure& measure) { return std::max<size_t>(measure.title.size(), 6) + 1; }

  [[nodiscard]] std::string heading(const Frame& frame) const {
    std::vector<std::string> parts{"kerntop", format_utc(frame.time_ns)};
    if (!frame.host.name.empty()) parts.push_back(printable(frame.host.name + " " + frame.host.release));
    parts.push_back((preferences_.cumulative ? "cumulative " : "interval ") +
                    format_duration(frame.interval_ns));
    if (frame.host.load_hundredths[0] != kUnknown) {
      parts.emplace_back("load");
      for (const Value load : frame.host.load_hundredths)
        parts.back() += fmt::format(" {:.2f}", static_cast<double>(load) / 100);
    }
    parts.push_back(fmt::format("lost {}", frame.lost()));
    if (frame.cost_ns != kUnknown)
      parts.push_back("cost " + format_percent(frame.cost_ns, frame.interval_ns));
    return join(parts, "  ") + "\n";
  }

  [[nodiscard]] std::string section(const SnapshotPtr& tab) const {
    const Health& health = tab->health;
    std::string text =
        fmt::format("[{}] {}{}\n", tab->spec->id, tab->spec->help, health.sampled ? " (sampled)" : "");
    if (health.state != State::ok)
      text += fmt::format("{}: {}\n", state_name(health.state), printable(health.reason));
    if (health.lost > 0) text += fmt::format("lost: {} events\n", health.lost);
    if (!health.note.empty()) text += fmt::format("note: {}\n", printable(health.note));
    if (!health.collected()) return text;
    View view = view_of(tab);
    return text + (view.children(View::kRoot).empty() ? "(none)\n" : table(view));
  }

  // A process's only thread would repeat its line.
  static bool repeats_parent(View& view, View::Row row) {
    const View::Rows below = view.shown_children(row);
    return below.size() == 1 && view.dimension(row).id == kProcess &&
           view.label(below.first).tid == view.label(row).pid && view.dimension(below.first).id == kThread &&
           !view.has_shown_children(below.first);
  }

  // A handful of rows is no noise, and the rows that were cut are many, however little each has.
  bool is_folded(View& view, View::Row row, const std::vector<View::Rows>& path) const {
    constexpr size_t kHandful = 3;
    const View::Rows siblings =
        view.shown_children(path.size() > 1 ? path[path.size() - 2].first : View::kRoot);
    if (preferences_.rows_given || siblings.size() <= kHandful) return false;
    const bool is_rest = view.key(row) == other_label()->key && row > siblings.first;
    return is_quiet(view, is_rest ? row - 1 : row);
  }

  std::string table(View& view) const {
    const std::vector<Measure>& measures = view.spec().measures;
    const size_t sort = view.query().sort;
    const bool has_shares = measures[sort].across_rows == Rule::sum;
    std::string text;
    const std::vector<size_t> shown = view.spec().measures_for(view.query().levels);
    for (const size_t index : shown) text += pad_left(measures[index].title, width_of(measures[index]));
    if (has_shares) text += " SHARE";
    const std::string margin(text.size() + 2, ' ');
    text += "  " + upper(join(view.spec().level_ids(view.query().levels), " / ")) + "\n";

    bool any_folded = false;
    walk_shown(view, [&](View::Row row, const std::vector<View::Rows>& path) {
      if (is_folded(view, row, path)) {
        any_folded = any_folded || path.size() == 1;
        return false;
      }
      for (const size_t index : shown)
        text +=
            pad_left(format_value(measures[index].unit, view.value(row, index)), width_of(measures[index]));
      const View::Row parent = path.size() > 1 ? path[path.size() - 2].first : View::kRoot;
      if (has_shares) text += pad_left(format_percent(view.value(row, sort), view.value(parent, sort)), 6);
      const std::string indent(2 * (path.size() - 1), ' ');
      const Label& label = view.label(row);
      const auto* frames =
          view.dimension(row).id == kThread ? nullptr : label.field<std::vector<std::string>>("frames");
      const bool has_frames = frames != nullptr && !frames->empty();
      const bool is_stack = has_frames && view.dimension(row).kind == Kind::stack;
      text +=
          "  " + indent + printable(is_stack ? join(*frames, " < ") : caption(label, preferences_.max_depth));
      if (const auto* cgroup = label.field<std::string>("cgroup")) text += " in " + printable(*cgroup);
      if (has_frames && !is_stack) text += "\n" + margin + indent + "  at " + printable(join(*frames, " < "));
      if (const auto* own = label.field<std::vector<std::string>>("user_frames");
          own != nullptr && !own->empty() && view.dimension(row).id != kThread)
        text += "\n" + margin + indent + "  in " + printable(join(*own, " < "));
      text += "\n";
      return !repeats_parent(view, row);
    });
    return !any_folded ? text : text + margin + "(the rest have nothing to report; --rows lists them)\n";
  }
};

}  // namespace

std::unique_ptr<Writer> make_text_writer(const Preferences& preferences) {
  return std::make_unique<TextWriter>(preferences);
}

}  // namespace kerntop
