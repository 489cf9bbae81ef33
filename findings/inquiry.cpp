#include "findings/inquiry.hpp"

#include "model/builder.hpp"

namespace kerntop {
namespace {

// How long a tab's snapshots are kept. Those with a fact for every thread are too large to keep at all.
int64_t look_back_ns(const TabSpec& spec) {
  if (spec.presentation.only_for_findings) return Past::kLongestNs;
  return spec.id == tabs::kBlame ? 5 * kSecond : 0;
}

std::string name_if_any(const Label* label) {
  return label != nullptr && is_named(*label) ? label->name : "";
}

}  // namespace

void Past::add(const Frame& frame) {
  // It bounds memory where the interval is very short.
  constexpr size_t kMostEntries = 1024;
  for (const SnapshotPtr& tab : frame.tabs) {
    // Running totals lend their snapshots without sharing them, and those cannot be kept.
    if (tab->health.collected() && tab.use_count() > 0) entries_.push_back({frame.time_ns, tab});
  }
  std::erase_if(entries_, [&](const Entry& entry) {
    return entry.time_ns <= frame.time_ns - look_back_ns(*entry.snapshot->spec);
  });
  while (entries_.size() > kMostEntries) entries_.pop_front();
}

void Past::rewind_to(int64_t time_ns) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.time_ns >= time_ns; });
}

std::vector<Past::Entry> Past::of(std::string_view tab) const {
  std::vector<Entry> all;
  std::ranges::copy_if(entries_, std::back_inserter(all),
                       [&](const Entry& entry) { return entry.snapshot->spec->id == tab; });
  return all;
}

SnapshotPtr Inquiry::tab(std::string_view id) const {
  SnapshotPtr snapshot = frame.tab(id);
  return snapshot && snapshot->health.collected() && snapshot->interval_ns > 0 ? snapshot : nullptr;
}

std::optional<View> Inquiry::view(std::string_view id, const std::vector<std::string>& levels,
                                  const std::string& sort) const {
  return tab(id) ? view_of(frame, id, filter, levels, sort) : std::nullopt;
}

void Inquiry::index_places(const Snapshot& tab) const {
  const auto levels = tab.spec->resolve({"process", "cgroup"});
  const auto threads = tab.spec->dimension(kThread);
  const auto containers = tab.spec->dimension(kContainer);
  for (size_t fact = 0; levels && fact < tab.size(); ++fact) {
    const Place place{tab.label(fact, (*levels)[0])->pid, tab.label(fact, (*levels)[1]).get(),
                      containers ? tab.label(fact, *containers).get() : nullptr};
    for (const int32_t tid : {place.pid, threads ? tab.label(fact, *threads)->tid : 0}) {
      const auto [known, is_new] = places_->insert(static_cast<uint64_t>(tid));
      if (is_new) *known = place;
    }
  }
}

const Inquiry::Place* Inquiry::place_of(int64_t tid) const {
  if (!places_) {
    places_.emplace();
    for (const SnapshotPtr& each : frame.tabs) index_places(*each);
  }
  return tid > 0 ? places_->find(static_cast<uint64_t>(tid)) : nullptr;
}

Party Inquiry::party_of_thread(int64_t tid, const std::string& name) const {
  const Place* place = place_of(tid);
  if (place == nullptr) return {CulpritType::process, name};
  return {CulpritType::process, name, place->pid, name_if_any(place->cgroup), name_if_any(place->container)};
}

Party Inquiry::party(const Label& task) const {
  Party process = party_of_thread(task.pid, task.name);
  process.pid = task.pid;
  // A culprit that the filter leaves out has no facts of its own, so its label says where it is.
  if (process.cgroup.empty()) process.cgroup = task.text("cgroup");
  if (process.container.empty()) process.container = task.text("container");
  return process;
}

bool Inquiry::admits(const Snapshot& tab, const Task& task) const {
  const auto processes = tab.spec->dimension(kProcess);
  for (const uint32_t fact : filter.select(tab)) {
    if (processes && tab.label(fact, *processes)->key == task.process->key) return true;
  }
  SnapshotBuilder alone(tab.spec);
  alone.add(task, {}, {});
  return !filter.select(alone.peek()).empty();
}

}  // namespace kerntop
