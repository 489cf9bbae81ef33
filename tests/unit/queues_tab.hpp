#pragma once

#include <fmt/core.h>

#include "model/builder.hpp"
#include "model/columns.hpp"
#include "model/view.hpp"

// A small tab that only the tests have. It knows nothing of tasks, and no other file knows of it.
namespace kerntop::queues {

inline const SpecPtr& spec() {
  static const SpecPtr made = [] {
    auto tab = std::make_shared<TabSpec>(TabSpec{"queues", "Queues", "how long jobs wait"});
    tab->dimensions = {{"queue", Kind::name, "the queue"}, {"worker", Kind::process, "who serves it"}};
    tab->measures = {columns::counter("delay_ns", "DELAY", Unit::nanoseconds, 0, "time in the queue"),
                     columns::counter("growth", "GROWTH", Unit::count, 1, "the change in its length")};
    tab->levels = {"queue", "worker"};
    tab->sort = "delay_ns";
    tab->presentation.signed_measures = {"growth"};
    return tab;
  }();
  return made;
}

inline void add(SnapshotBuilder& into, const std::string& queue, Value delay_ns) {
  static const LabelPtr worker = std::make_shared<Label>(Label{99, "clerk", 42});
  into.add({}, {{"worker", worker}, {"queue", named_label(queue)}}, {{"growth", -3}, {"delay_ns", delay_ns}});
}

// The frame that ends at that second.
inline Frame frame(int64_t second, const std::vector<std::pair<std::string, Value>>& delays,
                   std::vector<Event> events = {}) {
  SnapshotBuilder builder(spec());
  for (const auto& [queue, delay_ns] : delays) add(builder, queue, delay_ns);
  for (Event& event : events) builder.add_event(std::move(event));
  return {second * kSecond, kSecond, kUnknown, {}, {builder.finish(kSecond)}};
}

}  // namespace kerntop::queues
