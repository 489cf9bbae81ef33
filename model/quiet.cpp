#include "model/quiet.hpp"

namespace kerntop {

bool is_quiet(View& view, View::Row row) {
  // Both are parts of the interval, or of a second if that is shorter.
  constexpr Value kQuietSortDivisor = 100;
  constexpr Value kQuietOtherDivisor = 10;
  const TabSpec& spec = view.spec();
  const Query& query = view.query();
  const auto is_idle = [&](size_t measure) {
    return std::ranges::count(spec.presentation.idle_measures, spec.measures[measure].id) != 0;
  };
  if (query.sort >= Query::kByPid || !query.descending || is_idle(query.sort) ||
      !query.filter.search.empty() || !query.filter.pids.empty() || query.filter.focus ||
      spec.is_family_tree(query.levels))
    return false;
  const Value span_ns = std::clamp<Value>(view.snapshot().interval_ns, 0, kSecond);
  const bool by_time = spec.measures[query.sort].unit == Unit::nanoseconds;
  if (view.value(row, query.sort) > (by_time ? span_ns / kQuietSortDivisor : 0)) return false;
  for (size_t measure = 0; measure < spec.measures.size(); ++measure) {
    if (!is_idle(measure) && spec.measures[measure].unit == Unit::nanoseconds &&
        view.value(row, measure) > span_ns / kQuietOtherDivisor)
      return false;
  }
  return true;
}

}  // namespace kerntop
