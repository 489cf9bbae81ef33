#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root{color-scheme:light dark;--accent:#2b7bba;--faint:#8883}
body{font:15px/1.45 system-ui,sans-serif;max-width:76em;margin:2em auto;padding:0 1em}
h2{border-bottom:2px solid var(--accent);margin-top:2em}h2 small,.quiet{font-weight:400;opacity:.7}
nav a{margin-right:1em;color:var(--accent)}.headline{font-size:1.15em;font-weight:600}
.warning{border-left:4px solid #d80;background:#d802;padding:.4em .8em}
.finding{margin:.5em 0;padding:.4em .8em}.finding p{margin:.1em 0}.note{border-left:4px solid var(--faint)}
.critical{border-left:4px solid #d33;background:#d332}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
th,td{padding:.15em .6em;text-align:right;white-space:nowrap;border-bottom:1px solid var(--faint);vertical-align:top}
th:first-child,td:first-child{text-align:left;white-space:normal;overflow-wrap:anywhere;min-width:16em}
tr.top{font-weight:600}.scroll{overflow-x:auto}pre{margin:.2em 0 .2em 1em;font-size:.85em;font-weight:400}
svg{width:100%;max-width:62em;font-size:13px}svg text{fill:currentColor}svg rect{fill:var(--accent)}
svg line{stroke:currentColor}svg line.grid{stroke:var(--faint)}svg rect.box{fill-opacity:.55}
</style>
)";

std::string escaped(const std::string& raw) {
  std::string text;
  for (const char letter : printable(raw)) {
    text += std::string_view("<>&\"'").find(letter) != std::string::npos ? fmt::format("&#{};", int{letter})
                                                                         : std::string(1, letter);
  }
  return text;
}

// Whiskers run from the shortest wait to the longest, on a logarithmic axis.
std::string box_plot(View& groups) {
  const TabSpec& spec = groups.spec();
  const auto shortest = spec.measure(spec.presentation.histogram_floor);
  const auto longest = spec.measure(spec.presentation.histogram_ceiling);
  if (!shortest || !longest || groups.histogram(View::kRoot).empty()) return {};
  const std::vector<std::string>& levels = spec.presentation.report_levels;
  const auto decade = [](Value time) { return std::log10(static_cast<double>(std::max<Value>(time, 1))); };
  const int first = static_cast<int>(decade(groups.value(View::kRoot, *shortest)));
  const int last = std::clamp(static_cast<int>(std::ceil(decade(groups.value(View::kRoot, *longest)))),
                              first + 1, std::max(18, first + 1));
  const auto x_of = [&](Value time) { return 130 + (decade(time) - first) / (last - first) * 730; };

  std::string boxes;
  int y = 22;
  for (View::Rows rows = groups.children(View::kRoot); !rows.empty(); ++rows.first) {
    const Value low = groups.value(rows.first, *shortest);
    const Value high = std::max(low, groups.value(rows.first, *longest));
    const Histogram& waits = groups.histogram(rows.first);
    if (waits.empty()) continue;
    const auto at = [&](int percent) { return std::clamp(waits.percentile(percent), low, high); };
    boxes += fmt::format(R"(<g><title>min {}, p25 {}, median {}, p75 {}, max {}</title>)",
                         format_duration(low), format_duration(at(25)), format_duration(at(50)),
                         format_duration(at(75)), format_duration(high));
    boxes += fmt::format(
        R"(<text x="120" y="{0}" text-anchor="end">{1}</text><line x1="{2:.1f}" x2="{3:.1f}" y1="{4}" y2="{4}"/>)",
        y + 4, escaped(groups.label(rows.first).name), x_of(low), x_of(high), y);
    boxes += fmt::format(R"(<rect class="box" x="{:.1f}" width="{:.1f}" y="{}" height="22"/>)", x_of(at(25)),
                         std::max(x_of(at(75)) - x_of(at(25)), 2.0), y - 11);
    for (const auto& [time, reach] : {std::pair(low, 6), std::pair(at(50), 11), std::pair(high, 6)}) {
      boxes += fmt::format(R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}" stroke-width="2"/>)",
                           x_of(time), y - reach, y + reach);
    }
    boxes += "</g>\n";
    y += 36;
  }
  std::string axis;
  for (int power = first; power <= std::min(last, 18); ++power) {
    const auto time = static_cast<Value>(std::pow(10.0, power));
    axis += fmt::format(
        R"(<line class="grid" x1="{0:.1f}" x2="{0:.1f}" y1="0" y2="{1}"/><text x="{0:.1f}" y="{2}" text-anchor="middle">{3}</text>)",
        x_of(time), y - 14, y + 2, format_duration(time));
  }
  return fmt::format(
      "<h3>{0} by {1}</h3>\n<svg class=\"box-plot\" role=\"img\" aria-label=\"box plot of waits by "
      "{2} {1}\" viewBox=\"0 0 900 {3}\">{4}{5}</svg>\n"
      "<p class=\"quiet\">The box spans the middle half, with a mark at the median; whiskers reach the "
      "shortest and longest wait.</p>\n",
      escaped(upper(spec.histogram.substr(0, 1)) + spec.histogram.substr(1)), levels[0], levels[1], y + 10,
      axis, boxes);
}

std::string report_html(const Report& report) {
  std::string html;
  if (!report.headline.empty() && (report.findings.empty() || report.headline != report.findings[0].sentence))
    html += fmt::format("<p class=\"headline\">{}</p>\n", escaped(report.headline));
  for (const Finding& finding : report.findings) {
    html += fmt::format(
        "<div class=\"finding {0}\"><p{1}>{2}</p><p class=\"quiet\">{0}, since {3}{4}</p></div>\n",
        name_of(finding.severity()), finding.sentence == report.headline ? " class=\"headline\"" : "",
        escaped(finding.sentence), format_utc(finding.since_ns, 0),
        finding.confirm.empty() ? ""
                                : " &middot; confirm with <code>" + escaped(finding.confirm) + "</code>");
  }
  for (const std::string& gap : report.blind)
    html += fmt::format("<p class=\"warning\">Not seen: {}.</p>\n", escaped(gap));
  return html;
}

class HtmlWriter : public Writer {
 public:
  using Writer::Writer;

  [[nodiscard]] Takes takes() const override { return Takes::whole_run; }

  std::string render(const Frame& frame) override {
    const std::string title = escaped("kerntop " + frame.host.name);
    std::string page = fmt::format("{}<title>{}</title></head><body>\n<h1>{}</h1>\n", kHead, title, title);
    page += fmt::format("<p class=\"quiet\">{} up to {} &middot; Linux {} &middot; {} events lost</p>\n",
                        format_duration(frame.interval_ns), format_utc(frame.time_ns, 0),
                        frame.host.release.empty() ? "?" : escaped(frame.host.release), frame.lost());
    page += report_html(report_on(frame));
    for (const Event& event : frame.events())
      page += fmt::format("<p class=\"warning\">{} {}.</p>\n", format_utc(event.time_ns, 0),
                          escaped(event.sentence));
    std::string links;
    std::string sections;
    for (const SnapshotPtr& tab : shown_tabs(frame)) {
      if (tab->health.state == State::off) continue;
      links += fmt::format("<a href=\"#{}\">{}</a>", tab->spec->id, escaped(tab->spec->title));
      sections += section(tab);
    }
    return page + "<nav>" + links + "</nav>\n" + sections + "</body></html>\n";
  }

 private:
  [[nodiscard]] std::string name_of(const Label& label) const {
    const auto* address = label.field<std::string>("address");
    return caption(label, preferences_.max_depth) +
           (address != nullptr && *address != label.name ? " " + *address : "");
  }

  std::string chart(View& view) const {
    const size_t sort = view.query().sort;
    const Measure& measure = view.spec().measures[sort];
    View::Rows rows = view.children(View::kRoot);
    rows.last = std::min(rows.last, rows.first + 10);
    const auto largest = static_cast<double>(std::max<Value>(view.value(rows.first, sort), 1));
    std::string bars;
    int y = 0;
    for (; !rows.empty() && view.shared_label(rows.first) != other_label(); ++rows.first, y += 24) {
      const double width =
          std::clamp(static_cast<double>(view.value(rows.first, sort)) / largest, 0.002, 1.0) * 480;
      bars += fmt::format(
          R"(<text x="330" y="{0}" text-anchor="end">{1}</text><rect x="340" y="{2}" width="{3:.1f}" height="18"/><text x="{4:.1f}" y="{0}">{5}</text>)",
          y + 14, escaped(ellipsize(printable(name_of(view.label(rows.first))), 42, Charset::utf8)), y, width,
          width + 346, format_value(measure.unit, view.value(rows.first, sort)));
    }
    return fmt::format(
        "<h3>Top 10 by {0}</h3>\n<svg class=\"chart\" role=\"img\" aria-label=\"top 10 by {0}\" viewBox=\"0 "
        "0 900 {1}\">{2}</svg>\n",
        escaped(measure.title), y, bars);
  }

  std::string table(View& view, size_t depth) const {
    const std::vector<Measure>& measures = view.spec().measures;
    const size_t sort = view.query().sort;
    const bool has_shares = measures[sort].across_rows == Rule::sum;
    std::vector<std::string> levels = view.spec().level_ids(view.query().levels);
    levels.resize(std::min(levels.size(), depth));
    std::string html = "<div class=\"scroll\"><table><tr><th>" + join(levels, " / ") + "</th>";
    for (const Measure& measure : measures)
      html += fmt::format("<th title=\"{}\">{}</th>", escaped(measure.help), escaped(measure.title));
    html += has_shares ? "<th title=\"of the parent row\">SHARE</th></tr>\n" : "</tr>\n";
    walk_shown(view, [&](View::Row row, const std::vector<View::Rows>& path) {
      const Label& label = view.label(row);
      html += fmt::format(R"(<tr{}><td style="padding-left:{}em">{})",
                          path.size() == 1 && depth > 1 ? " class=\"top\"" : "",
                          1.4 * static_cast<double>(path.size()) - 1, escaped(name_of(label)));
      if (const auto* frames = label.field<std::vector<std::string>>("frames");
          frames != nullptr && !frames->empty() && view.dimension(row).id != kThread) {
        html += "<pre>";
        for (const std::string& function : *frames) html += escaped(function) + "\n";
        html += "</pre>";
      }
      html += "</td>";
      for (size_t index = 0; index < measures.size(); ++index)
        html += "<td>" + format_value(measures[index].unit, view.value(row, index)) + "</td>";
      const View::Row parent = path.size() > 1 ? path[path.size() - 2].first : View::kRoot;
      if (has_shares)
        html += "<td>" + format_percent(view.value(row, sort), view.value(parent, sort)) + "</td>";
      html += "</tr>\n";
      return path.size() < depth;
    });
    return html + "</table></div>\n";
  }

  [[nodiscard]] std::string subsections(const SnapshotPtr& tab) const {
    const TabSpec& spec = *tab->spec;
    const std::vector<std::string>& levels = spec.presentation.report_levels;
    Query query = preferences_.query_for(spec);
    query.levels = spec.resolve({levels[0]}).value();
    View groups(tab, query);
    std::string html = box_plot(groups);
    query.levels = spec.resolve({levels.begin() + 1, levels.end()}).value();
    for (View::Rows rows = groups.children(View::kRoot); !rows.empty(); ++rows.first) {
      query.filter.focus = {levels[0], groups.shared_label(rows.first)};
      View part(tab, query);
      html += fmt::format("<h3 class=\"{}\">{}</h3>\n{}", levels[0], escaped(groups.label(rows.first).name),
                          table(part, query.levels.size()));
    }
    return html;
  }

  [[nodiscard]] std::string section(const SnapshotPtr& tab) const {
    const TabSpec& spec = *tab->spec;
    const Health& health = tab->health;
    std::string html = fmt::format("<h2 id=\"{}\">{} <small>{}</small></h2>\n", spec.id, escaped(spec.title),
                                   escaped(spec.help));
    if (health.state != State::ok)
      html +=
          fmt::format("<p class=\"warning\">{}: {}</p>\n", state_name(health.state), escaped(health.reason));
    if (!health.note.empty()) html += fmt::format("<p class=\"warning\">{}</p>\n", escaped(health.note));
    View view = view_of(tab);
    if (view.children(View::kRoot).empty())
      return html + (health.collected() ? "<p>Nothing was seen.</p>\n" : "");
    const bool divided = !spec.histogram.empty() && spec.presentation.report_levels.size() > 1 &&
                         spec.resolve(spec.presentation.report_levels);
    const size_t depth = divided && preferences_.group_by.empty() ? 1 : view.query().levels.size();
    html +=
        chart(view) +
        (preferences_.rows != 0 ? fmt::format("<h3>Top {}</h3>\n", preferences_.rows) : "<h3>All</h3>\n") +
        table(view, depth);
    return divided ? html + subsections(tab) : html;
  }
};

}  // namespace

std::unique_ptr<Writer> make_html_writer(const Preferences& preferences) {
  return std::make_unique<HtmlWriter>(preferences);
}

}  // namespace kerntop
