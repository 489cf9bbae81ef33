#include <fmt/core.h>

#include "findings/losses.hpp"
#include "findings/pages.hpp"

namespace kerntop {
namespace {

// Work is split as `sched` splits all time on a CPU, since stalls on a CPU are in the kernel.
std::vector<std::pair<std::string, Value>> split_work(const Inquiry& inquiry, Value work_ns) {
  std::optional<View> sched = inquiry.view(tabs::kSched, {});
  const Value run_ns = sched ? sched->value(View::kRoot, "run_ns") : kUnknown;
  const Value system_ns = sched ? sched->value(View::kRoot, "system_ns") : kUnknown;
  if (system_ns < 0 || run_ns < system_ns) return {{"running", work_ns}};
  const Value user_ns = std::min(run_ns - system_ns, work_ns);
  return {{"running in user mode", user_ns}, {"running in the kernel", work_ns - user_ns}};
}

}  // namespace

std::vector<Section> pages::time_budget(const Inquiry& inquiry) {
  std::optional<View> view = inquiry.view(tabs::kWhy, {});
  if (!view || view->facts(View::kRoot).empty()) return {};
  std::vector<std::pair<std::string, Value>> parts =
      split_work(inquiry, std::max<Value>(view->value(View::kRoot, "work_ns"), 0));
  const auto add = [&](std::string_view words, std::string_view measure) {
    if (const Value time_ns = view->value(View::kRoot, measure); time_ns > 0)
      parts.emplace_back(words, time_ns);
  };
  for (const StallColumn& column : kStallColumns) add(column.activity, column.measure);
  add("idle, or stopped", "idle_ns");
  Value total_ns = 0;
  for (const auto& part : parts) total_ns = saturating_sum(total_ns, part.second);
  Section budget{"Time budget", {}};
  for (const auto& [words, time_ns] : parts)
    budget.lines.push_back(
        fmt::format("{:>7} {:>6}  {}", format_duration(time_ns), format_percent(time_ns, total_ns), words));
  return {std::move(budget)};
}

}  // namespace kerntop
