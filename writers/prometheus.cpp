#include <fmt/core.h>

#include <map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

constexpr size_t kDefaultSeries = 100;
// When there is no room, a series that has been quiet this long gives way.
constexpr int64_t kQuietNs = 600 * kSecond;

std::string escaped(const std::string& raw, std::string_view special) {
  std::string text;
  for (const char letter : printable(raw))
    text += (special.find(letter) != std::string::npos ? "\\" : "") + std::string(1, letter);
  return text;
}

std::string number(Unit unit, Value value) {
  if (value < 0) return "-" + number(unit, -value);
  return unit == Unit::nanoseconds ? fmt::format("{}.{:09}", value / kSecond, value % kSecond)
                                   : std::to_string(value);
}

std::string family(const std::string& name, const char* type, const std::string& help) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, escaped(help, "\\"), type);
}

// One tab's series. Each keeps its own running totals, so that none ever falls, whatever becomes of the
// tasks behind it; what finds no room is counted under [other].
class TabSeries {
 public:
  void add(View& view, size_t most_series) {
    const std::vector<Measure>& measures = view.spec().measures;
    if (measures.size() != measures_.size()) series_.clear();
    measures_ = measures;
    signed_ = view.spec().presentation.signed_measures;
    lost_ = saturating_sum(lost_, view.snapshot().health.lost);
    elapsed_ns_ = saturating_sum(elapsed_ns_, view.snapshot().interval_ns);
    if (series_.size() >= most_series)
      std::erase_if(series_, [&](const auto& each) {
        return elapsed_ns_ - each.second.active_ns > kQuietNs && each.first != other_;
      });
    for (auto& [labels, series] : series_) {
      for (size_t index = 0; index < measures.size(); ++index) {
        if (!measures[index].is_counter()) series.values[index] = kUnknown;
      }
    }
    other_ = labels_of(view, {});
    for_each_leaf(view, [&](const std::vector<View::Row>& path) { add_leaf(view, path, most_series); });
  }

  [[nodiscard]] std::string render(const std::string& tab) const {
    std::string text;
    for (size_t index = 0; index < measures_.size(); ++index) {
      const Measure& measure = measures_[index];
      const std::string id =
          measure.id.ends_with("_ns") ? measure.id.substr(0, measure.id.size() - 2) + "seconds" : measure.id;
      // A sum of changes can fall, which a counter must not.
      const bool counter =
          measure.is_counter() && std::count(signed_.begin(), signed_.end(), measure.id) == 0;
      const std::string name = fmt::format("kerntop_{}_{}{}", tab, id, counter ? "_total" : "");
      std::string samples;
      for (const auto& [labels, series] : series_) {
        if (series.values[index] != kUnknown)
          samples += fmt::format("{}{{{}}} {}\n", name, labels, number(measure.unit, series.values[index]));
      }
      if (!samples.empty()) text += family(name, counter ? "counter" : "gauge", measure.help) + samples;
    }
    return text;
  }

  [[nodiscard]] Value lost() const { return lost_; }

 private:
  struct Series {
    std::vector<Value> values;
    int64_t active_ns = 0;
  };

  static std::string labels_of(const View& view, const std::vector<View::Row>& path) {
    std::vector<std::string> pairs;
    for (const size_t dimension : view.query().levels) {
      const Label& label = pairs.size() < path.size() ? view.label(path[pairs.size()]) : *other_label();
      pairs.push_back(
          fmt::format("{}=\"{}\"", view.spec().dimensions[dimension].id, escaped(label.name, "\\\"")));
    }
    return join(pairs, ",");
  }

  void add_leaf(View& view, const std::vector<View::Row>& path, size_t most_series) {
    const bool active = view.value(path.back(), view.query().sort) > 0;
    std::string labels = labels_of(view, path);
    if (!series_.contains(labels) && (!active || series_.size() - series_.count(other_) >= most_series))
      labels = other_;
    Series& series = series_[labels];
    series.values.resize(measures_.size(), kUnknown);
    if (active) series.active_ns = elapsed_ns_;
    for (size_t index = 0; index < measures_.size(); ++index) {
      const Rule rule =
          measures_[index].across_rows == Rule::distinct ? Rule::sum : measures_[index].across_rows;
      const Value value = view.value(path.back(), index);
      Value& sum = series.values[index];
      if (value != kUnknown) sum = sum == kUnknown ? value : combine(rule, sum, value);
    }
  }

  std::vector<Measure> measures_;
  std::vector<std::string> signed_;
  std::map<std::string, Series> series_;  // by their labels
  std::string other_;
  int64_t elapsed_ns_ = 0;
  Value lost_ = 0;
};

// Every kind has its series from the start, so that an alert can tell "none" from "not running".
std::string findings_series(const Report& report) {
  std::string text = family("kerntop_findings", "gauge", "how many findings the latest frame has");
  for (const std::string_view kind : finding_kind_names()) {
    for (const Severity severity : {Severity::critical, Severity::warning, Severity::note}) {
      const auto count = std::ranges::count_if(report.findings, [&](const Finding& finding) {
        return name_of(finding.kind) == kind && finding.severity() == severity;
      });
      text +=
          fmt::format("kerntop_findings{{kind=\"{}\",severity=\"{}\"}} {}\n", kind, name_of(severity), count);
    }
  }
  return text +
         family("kerntop_blind", "gauge", "how many things kerntop could not see in the latest frame") +
         fmt::format("kerntop_blind {}\n", report.blind.size());
}

class PrometheusWriter : public Writer {
 public:
  explicit PrometheusWriter(const Preferences& preferences)
      : Writer(preferences), most_series_(preferences.rows != 0 ? preferences.rows : kDefaultSeries) {
    preferences_.rows = 0;
  }

  [[nodiscard]] Takes takes() const override { return Takes::intervals; }

  std::string render(const Frame& frame) override {
    std::string text;
    std::string up = family("kerntop_tab_up", "gauge", "whether the tab is being collected");
    std::string degraded =
        family("kerntop_tab_degraded", "gauge", "whether the tab's numbers are known to be incomplete");
    std::string sampled =
        family("kerntop_tab_sampled", "gauge", "whether the tab's latest numbers are estimates");
    std::string lost = family("kerntop_lost_events_total", "counter", "events that the tab lost");
    for (const SnapshotPtr& tab : shown_tabs(frame)) {
      Query query = flat_query(*tab->spec);
      if (preferences_.group_by.empty() || !tab->spec->resolve(preferences_.group_by))
        query.levels = tab->spec->resolve({std::string(kComm), std::string(kCgroup)}).value_or(query.levels);
      View view(tab, query);
      const std::string& id = tab->spec->id;
      TabSeries& series = tabs_[id];
      series.add(view, most_series_);
      text += series.render(id);
      up += fmt::format("kerntop_tab_up{{tab=\"{}\"}} {:d}\n", id, tab->health.collected());
      degraded +=
          fmt::format("kerntop_tab_degraded{{tab=\"{}\"}} {:d}\n", id, tab->health.state == State::degraded);
      sampled += fmt::format("kerntop_tab_sampled{{tab=\"{}\"}} {:d}\n", id, tab->health.sampled);
      lost += fmt::format("kerntop_lost_events_total{{tab=\"{}\"}} {}\n", id, series.lost());
    }
    text += up + degraded + sampled + lost + findings_series(report_on(frame));
    if (frame.cost_ns == kUnknown) return text;
    cost_ns_ = saturating_sum(cost_ns_, frame.cost_ns);
    return text +
           family("kerntop_cost_seconds_total", "counter",
                  "kerntop's own CPU time, with an estimate for its hooks") +
           "kerntop_cost_seconds_total " + number(Unit::nanoseconds, cost_ns_) + "\n";
  }

 private:
  size_t most_series_;
  std::map<std::string, TabSeries> tabs_;
  Value cost_ns_ = 0;
};

}  // namespace

std::unique_ptr<Writer> make_prometheus_writer(const Preferences& preferences) {
  return std::make_unique<PrometheusWriter>(preferences);
}

}  // namespace kerntop
