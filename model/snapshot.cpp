#include "model/snapshot.hpp"

namespace kerntop {

const char* state_name(State state) {
  constexpr std::array kNames{"ok", "off", "degraded", "unavailable"};
  return kNames.at(static_cast<size_t>(state));
}

void Health::degrade(const std::string& why) {
  constexpr size_t kEnough = 600;
  if (state != State::degraded) reason.clear();
  state = State::degraded;
  if (reason.size() > kEnough || reason.find(why) != std::string::npos) return;
  reason += (reason.empty() ? "" : "; ") + why;
}

Snapshot::Snapshot(SpecPtr tab_spec)
    : spec(std::move(tab_spec)), labels(spec->dimensions.size(), {none_label()}) {}

Value Snapshot::total() const {
  if (!health.collected()) return kUnknown;
  const size_t measure = spec->main_measure();
  const Rule rule = spec->measures[measure].across_rows;
  Value result = 0;
  for (size_t index = measure; index < values.size(); index += spec->measures.size()) {
    result = combine(rule, result, values[index]);
  }
  return result;
}

SnapshotPtr recast(const Snapshot& snapshot, SpecPtr spec) {
  auto result = std::make_shared<Snapshot>(std::move(spec));
  result->health = snapshot.health;
  result->interval_ns = snapshot.interval_ns;
  result->events = snapshot.events;
  const size_t dimensions = result->labels.size();
  const size_t measures = result->spec->measures.size();
  result->refs.resize(snapshot.size() * dimensions);
  result->values.resize(snapshot.size() * measures, kUnknown);
  for (size_t to = 0; to < dimensions; ++to) {
    const auto from = snapshot.spec->dimension(result->spec->dimensions[to].id);
    if (!from) continue;
    result->labels[to] = snapshot.labels[*from];
    for (size_t fact = 0; fact < snapshot.size(); ++fact)
      result->refs[fact * dimensions + to] = snapshot.ref(fact, *from);
  }
  for (size_t to = 0; to < measures; ++to) {
    const auto from = snapshot.spec->measure(result->spec->measures[to].id);
    for (size_t fact = 0; from && fact < snapshot.size(); ++fact)
      result->values[fact * measures + to] = snapshot.values_of(fact)[*from];
  }
  if (result->spec->histogram.empty()) return result;
  result->histograms = snapshot.histograms;
  result->histograms.resize(snapshot.size());
  return result;
}

SnapshotPtr empty_snapshot(SpecPtr spec, State state, std::string reason) {
  auto snapshot = std::make_shared<Snapshot>(std::move(spec));
  snapshot->health.state = state;
  snapshot->health.reason = std::move(reason);
  return snapshot;
}

SnapshotPtr Frame::tab(std::string_view id) const {
  for (const SnapshotPtr& each : tabs) {
    if (each->spec->id == id) return each;
  }
  return nullptr;
}

std::vector<SpecPtr> Frame::specs() const {
  std::vector<SpecPtr> all;
  all.reserve(tabs.size());
  for (const SnapshotPtr& each : tabs) all.push_back(each->spec);
  return all;
}

std::vector<Event> Frame::events() const {
  std::vector<Event> all;
  for (const SnapshotPtr& each : tabs) all.insert(all.end(), each->events.begin(), each->events.end());
  return all;
}

int64_t Frame::lost() const {
  int64_t sum = 0;
  for (const SnapshotPtr& each : tabs) sum = saturating_sum(sum, each->health.lost);
  return sum;
}

}  // namespace kerntop
