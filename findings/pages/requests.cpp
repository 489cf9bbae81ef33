#include <fmt/core.h>

#include "findings/pages.hpp"

namespace kerntop {

std::vector<Section> pages::requests(const Inquiry& inquiry) {
  std::optional<View> view = inquiry.view(tabs::kDisk, {"device", "operation"});
  if (!view) return {};
  Section section{"Block requests", {}};
  for (View::Rows devices = view->children(View::kRoot); !devices.empty(); ++devices.first) {
    for (View::Rows rows = view->children(devices.first); !rows.empty(); ++rows.first) {
      const auto amount = [&](const char* measure, Unit unit) {
        return format_value(unit, view->value(rows.first, measure));
      };
      section.lines.push_back(
          fmt::format("{} {}: {} requests of {} in all, median {}, longest {}, {} in flight, {} failed",
                      caption(view->label(devices.first)), view->label(rows.first).name,
                      amount("requests", Unit::count), amount("bytes", Unit::bytes),
                      amount("p50_ns", Unit::nanoseconds), amount("max_wait_ns", Unit::nanoseconds),
                      amount("in_flight", Unit::count), amount("errors", Unit::count)));
    }
  }
  return {std::move(section)};
}

}  // namespace kerntop
