// Enter, from findings and culprits of every kind, in recordings of real incidents.
#include <filesystem>
#include <functional>
#include <set>

#include "collectors/registry.hpp"
#include "findings/findings.hpp"
#include "recording/recording.hpp"
#include "tests/unit/test.hpp"
#include "tui/evidence.hpp"

namespace kerntop {
namespace {

void each_recorded_frame(const std::function<void(const Frame&, const Report&)>& visit) {
  const auto folder = std::filesystem::path(__FILE__).parent_path() / "../../fixtures/incidents";
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    Recording recording(file.path(), known_specs());
    Findings findings;
    for (size_t index = 0; index < recording.size(); ++index) {
      CAPTURE(file.path().filename(), index);
      const FramePtr frame = recording.frame(index);
      visit(*frame, findings.next(*frame, {}));
    }
  }
}

// The time that its rows have waited in this interval. It fails unless there are some.
Value time_reached(const Frame& frame, const Lead& lead, bool running_counts = false) {
  const SnapshotPtr tab = frame.tab(lead.tab);
  REQUIRE(tab);
  const std::vector<uint32_t> facts = lead.filter.select(*tab);
  CHECK(!facts.empty());
  const auto measure = tab->spec->wait_measure();
  if (!measure || lead.tab == tabs::kNet) return INT64_MAX;
  Value sum_ns = 0;
  for (const uint32_t fact : facts) {
    sum_ns += std::max<Value>(tab->values_of(fact)[*measure], 0);
    if (running_counts) sum_ns += tab->values_of(fact)[tab->spec->measure("run_ns").value()];
  }
  return sum_ns;
}

TEST_CASE("every kind of finding has evidence, and rows that account for the time that it says was lost") {
  std::set<FindingKind> seen;
  each_recorded_frame([&](const Frame& frame, const Report& report) {
    for (const Finding& finding : report.findings) {
      CAPTURE(finding.sentence, finding.lead.tab);
      seen.insert(finding.kind);
      if (finding.lead.tab.empty()) {
        CHECK((finding.lost_ns == 0 && !finding.confirm.empty()));
      } else {
        // What a JVM's threads lose in a pause is the time that its collector runs.
        CHECK(time_reached(frame, finding.lead, finding.kind == FindingKind::gc) >= finding.lost_ns / 10 * 9);
      }
    }
  });
  CHECK(seen.size() == finding_kind_names().size());
}

TEST_CASE("every stalled process and every culprit leads to rows that account for most of its time") {
  size_t followed = 0;
  each_recorded_frame([&](const Frame& frame, const Report& /*report*/) {
    for (const std::string_view id : {tabs::kWhy, tabs::kBlame}) {
      const SnapshotPtr tab = frame.tab(id);
      const size_t measure = tab->spec->wait_measure().value();
      View view(tab, {.levels = tab->spec->resolve(tab->spec->levels).value(), .sort = measure});
      const View::Rows rows = view.children(View::kRoot);
      for (View::Row row = rows.first; row < rows.last; ++row) {
        if (view.value(row, measure) < 10 * kMillisecond) continue;
        const Lead lead = lead_from(frame, view, row, {});
        CAPTURE(id, view.label(row).name, lead.tab);
        CHECK(time_reached(frame, lead) >= view.value(row, measure) / 2);
        ++followed;
      }
    }
  });
  CHECK(followed > 100);
}

}  // namespace
}  // namespace kerntop
