#pragma once

#include <random>

#include "base/units.hpp"
#include "collectors/tabs/faults/tab.hpp"
#include "collectors/tabs/io/tab.hpp"
#include "collectors/tabs/locks/tab.hpp"
#include "collectors/tabs/memory/tab.hpp"
#include "collectors/tabs/sched/tab.hpp"
#include "collectors/tabs/why/tab.hpp"
#include "model/totals.hpp"
#include "model/view.hpp"

// Snapshots made by hand, and ways to read them.
namespace kerntop::facts {

inline Task task(int32_t pid, int32_t tid, const std::string& name, const std::string& cgroup = "/",
                 bool exited = false) {
  const auto label = [&](int32_t id, int32_t thread) {
    return std::make_shared<Label>(Label{mix(1, static_cast<uint64_t>(id)), name, pid, thread, exited, {}});
  };
  return {label(pid, 0), named_label(name), named_label(cgroup), label(tid, tid)};
}

// Adds a fact with its own labels, and its values, in the spec's order. What the spec has no place for is
// left out.
inline size_t add(SnapshotBuilder& into, const Task& task, const std::vector<LabelPtr>& own,
                  const std::vector<Value>& values) {
  const TabSpec& spec = *into.peek().spec;
  std::vector<NamedLabel> labels;
  for (const Dimension& dimension : spec.dimensions) {
    if (!is_task_dimension(dimension.id) && labels.size() < own.size())
      labels.push_back({Id(dimension.id), own[labels.size()]});
  }
  std::vector<NamedValue> named;
  for (size_t index = 0; index < std::min(values.size(), spec.measures.size()); ++index)
    named.push_back({Id(spec.measures[index].id), values[index]});
  return into.add_all(task, labels, named);
}

inline View view(const SnapshotPtr& snapshot, const std::vector<std::string>& levels,
                 const Filter& filter = {}) {
  return {snapshot, Preferences{.filter = filter, .group_by = levels}.query_for(*snapshot->spec)};
}

// A measure over the facts that have this name on them, or over all.
inline Value sum(const SnapshotPtr& snapshot, const char* measure, const std::string& name = {}) {
  Filter filter;
  filter.search = name;
  return view(snapshot, {}, filter).value(View::kRoot, snapshot->spec->measure(measure).value());
}

inline std::vector<std::string> names(View& tree, View::Row parent = View::kRoot) {
  std::vector<std::string> all;
  for (View::Rows rows = tree.shown_children(parent); !rows.empty(); ++rows.first)
    all.push_back(tree.label(rows.first).name);
  return all;
}

// Up to `most_facts` facts with few distinct labels, so that many merge. Some values are unknown.
inline SnapshotPtr random_snapshot(std::mt19937_64& random, const SpecPtr& spec, uint64_t most_facts = 60) {
  SnapshotBuilder builder(spec);
  const auto label = [&] {
    return random() % 5 == 0 ? nullptr : named_label("name" + std::to_string(random() % 4));
  };
  const auto value = [&] {
    return random() % 20 == 0 ? kUnknown : static_cast<Value>(random() % 3 * (random() % 1000));
  };
  for (uint64_t count = random() % most_facts; count > 0; --count) {
    const auto tid = static_cast<int32_t>(10 + random() % 30);
    const size_t fact = facts::add(builder, task(tid / 4, tid, "comm" + std::to_string(tid / 8)),
                                   {label(), label(), label(), label()},
                                   {value(), value(), value(), value(), value(), value(), value(), value(),
                                    value(), value(), value(), value()});
    if (!spec->histogram.empty()) builder.histogram(fact).add(Histogram::bucket_of(value()), 1);
  }
  return builder.finish(kSecond);
}

inline Frame frame_of(std::vector<SnapshotPtr> tabs, int64_t second = 1) {
  return {second * kSecond, kSecond, kUnknown, {}, std::move(tabs)};
}

}  // namespace kerntop::facts
