#include <fmt/core.h>

#include "collectors/tabs/disk/tab.hpp"
#include "model/view.hpp"

namespace kerntop {
namespace {

std::vector<Section> explain_requests(const Frame& frame, const Filter& process) {
  std::optional<View> view = view_of(frame, "disk", process, {"device", "operation"});
  if (!view) return {};
  Section section{"Block requests", {}};
  for (View::Rows devices = view->children(View::kRoot); !devices.empty(); ++devices.first) {
    for (View::Rows rows = view->children(devices.first); !rows.empty(); ++rows.first) {
      const auto amount = [&](const char* measure, Unit unit) {
        return format_value(unit, view->value(rows.first, measure));
      };
      section.lines.push_back(
          fmt::format("{} {}: {} requests of {} in all, median {}, longest {}, {} in flight, {} failed",
                      view->label(devices.first).name, view->label(rows.first).name,
                      amount("requests", Unit::count), amount("bytes", Unit::bytes),
                      amount("p50_ns", Unit::nanoseconds), amount("max_wait_ns", Unit::nanoseconds),
                      amount("in_flight", Unit::count), amount("errors", Unit::count)));
    }
  }
  if (section.lines.empty()) return {};
  return {std::move(section)};
}

}  // namespace

Sentences disk_sentences() { return {.explain = explain_requests}; }

}  // namespace kerntop
