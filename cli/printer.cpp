#include "cli/printer.hpp"

#include <fmt/core.h>

#include "cli/process.hpp"

namespace kerntop {
namespace {

std::unique_ptr<Writer> make_writer(Format format, const Preferences& preferences, bool cumulative) {
  switch (format) {
    case Format::json:
      return make_json_writer(preferences);
    case Format::csv:
      return make_csv_writer(preferences);
    case Format::folded:
      return make_folded_writer(preferences);
    case Format::html:
      return make_html_writer(preferences);
    case Format::prometheus:
      return make_prometheus_writer(preferences);
    default:
      return make_text_writer(preferences, cumulative);
  }
}

}  // namespace

Printer::Printer(const Options& options, Preferences preferences)
    : options_(options),
      preferences_(std::move(preferences)),
      output_(options.output, options.format == Format::prometheus),
      writer_(make_writer(options.format, preferences_, options.cumulative)) {}

// For output that has no place to say that its numbers are incomplete.
void Printer::warn_of_gaps(const Frame& frame) {
  constexpr size_t kEnough = 100;
  for (const SnapshotPtr& tab : frame.tabs) {
    const Health& health = tab->health;
    if (health.reason.empty() && health.lost == 0) continue;
    const std::string warning = health.reason.empty() ? tab->spec->id + ": some events were lost"
                                                      : fmt::format("{} is {}: {}", tab->spec->id,
                                                                    state_name(health.state), health.reason);
    if (warnings_.size() < kEnough && warnings_.insert(warning).second) complain(warning);
  }
}

bool Printer::add(const Frame& frame) {
  Frame chosen = frame;
  if (!options_.tabs.empty()) chosen.tabs.clear();
  for (const std::string& id : options_.tabs) {
    if (SnapshotPtr tab = frame.tab(id)) chosen.tabs.push_back(std::move(tab));
  }
  const Format format = options_.format;
  if (options_.follow || format == Format::csv || format == Format::folded || format == Format::prometheus)
    warn_of_gaps(chosen);
  if (options_.follow) {
    add_faults({}, 0);
  } else if (writer_->takes() == Writer::Takes::whole_run) {
    totals_.add(chosen);
  } else if (options_.cumulative && writer_->takes() == Writer::Takes::any) {
    totals_.add(chosen);
    output_.write(writer_->render(*totals_.frame()));
  } else {
    output_.write(writer_->render(chosen));
  }
  return ++frames_ != options_.iterations;
}

void Printer::add_faults(const std::vector<FaultEvent>& events, int64_t lost) {
  const bool json = options_.format == Format::json;
  std::string text = std::exchange(began_following_, true) || json ? "" : fault_text_heading();
  for (const FaultEvent& event : events)
    text += json ? fault_json(event) : fault_text(event, preferences_.max_depth);
  if (lost > 0) {
    const std::string time = format_utc(wall_ns(), 6);
    text += json ? fmt::format("{{\"time\":\"{}\",\"lost\":{}}}\n", time, lost)
                 : fmt::format("{} lost {} faults\n", time, lost);
  }
  output_.write(text);
}

void Printer::finish() {
  if (writer_->takes() == Writer::Takes::whole_run && !totals_.empty())
    output_.write(writer_->render(*totals_.frame()));
}

}  // namespace kerntop
