#pragma once

#include <array>
#include <span>

#include "model/histogram.hpp"
#include "model/label.hpp"
#include "model/spec.hpp"

namespace kerntop {

// The numbers are part of the recording format.
enum class State : uint8_t { ok, off, degraded, unavailable };

const char* state_name(State state);

struct Health {
  State state = State::ok;
  std::string reason;  // why the state is not ok, and the remedy
  std::string note;    // advice that leaves the numbers right
  int64_t lost = 0;
  // Hooks were off for some or all of the time, so figures come from the kernel's own counters and from
  // samples.
  bool sampled = false;

  [[nodiscard]] bool collected() const { return state == State::ok || state == State::degraded; }
  // Keeps the first few distinct reasons.
  void degrade(const std::string& why);
};

// Something that happened at one moment, such as an OOM kill.
struct Event {
  std::string kind;      // an id, such as "oom_kill"
  int64_t time_ns = 0;   // since the epoch
  std::string sentence;  // raw bytes, without a full stop
  std::vector<Field> fields;
};

// One tab's flat facts for one interval. Shared only as const.
struct Snapshot {
  SpecPtr spec;
  Health health;
  int64_t interval_ns = 0;
  // One table per dimension, with distinct keys, led by none_label(). A label that no fact refers
  // to is news about an earlier one, such as a process's exit.
  std::vector<std::vector<LabelPtr>> labels;
  std::vector<uint32_t> refs;         // per fact, an index into each table
  std::vector<Value> values;          // per fact, each measure
  std::vector<Histogram> histograms;  // per fact, or empty where the spec has none
  std::vector<Event> events;          // oldest first

  explicit Snapshot(SpecPtr tab_spec);

  [[nodiscard]] size_t size() const { return refs.size() / labels.size(); }
  [[nodiscard]] uint32_t ref(size_t fact, size_t dimension) const {
    return refs[fact * labels.size() + dimension];
  }
  [[nodiscard]] const LabelPtr& label(size_t fact, size_t dimension) const {
    return labels[dimension][ref(fact, dimension)];
  }
  [[nodiscard]] std::span<const Value> values_of(size_t fact) const {
    return {values.data() + fact * spec->measures.size(), spec->measures.size()};
  }
  // The default sort measure over all facts.
  [[nodiscard]] Value total() const;
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

// The same facts under another spec of that tab, as when a recording runs through an upgrade. Columns that
// the snapshot lacks are [none] or unknown. Facts may repeat.
SnapshotPtr recast(const Snapshot& snapshot, SpecPtr spec);
SnapshotPtr empty_snapshot(SpecPtr spec, State state, std::string reason = {});

struct Host {
  std::string name;
  std::string release;
  std::array<Value, 3> load_hundredths{kUnknown, kUnknown, kUnknown};
};

// Every tab for one interval.
struct Frame {
  int64_t time_ns = 0;  // the interval's end, since the epoch
  int64_t interval_ns = 0;
  Value cost_ns = kUnknown;
  Host host;
  std::vector<SnapshotPtr> tabs;
  // The whole machine's figures, by their names in JSON. Those that end in _ns are for the interval.
  std::vector<Field> machine;
  uint64_t tick = 0;  // the number of the live clock's tick that ended it; not recorded

  [[nodiscard]] SnapshotPtr tab(std::string_view id) const;
  [[nodiscard]] std::vector<SpecPtr> specs() const;
  [[nodiscard]] int64_t lost() const;
  [[nodiscard]] std::vector<Event> events() const;
};

using FramePtr = std::shared_ptr<const Frame>;

// One major fault, for follow mode.
struct FaultEvent {
  int64_t time_ns = 0;
  Value wait_ns = kUnknown;
  Value offset = kUnknown;
  Task task;
  LabelPtr file;
  LabelPtr charged_cgroup;
};

}  // namespace kerntop
