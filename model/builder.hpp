#pragma once

#include <initializer_list>

#include "base/flat_map.hpp"
#include "model/snapshot.hpp"

namespace kerntop {

// The id of a dimension or a measure. Written as a literal, it is hashed by the compiler.
struct Id {
  // NOLINTNEXTLINE(google-explicit-constructor): so that a fact reads as pairs of a name and a value
  consteval Id(const char* literal) : Id(std::string_view(literal)) {}
  explicit constexpr Id(std::string_view id) : text(id), hash(hash_text(id)) {}

  std::string_view text;
  uint64_t hash;
};

struct NamedLabel {
  Id dimension;
  LabelPtr label;  // null stands for none
};

struct NamedValue {
  Id measure;
  Value value;
};

// Gathers facts into a snapshot. Facts with the same labels become one.
class SnapshotBuilder {
 public:
  // What a long merge keeps apart. Beyond these, the smallest facts are folded: first a process's threads
  // into one, then a command's processes into one, and then all into [other].
  static constexpr size_t kKeptExited = 10'000;
  static constexpr size_t kKeptQuiet = 20'000;

  explicit SnapshotBuilder(const SpecPtr& spec, size_t expected_facts = 0);
  // Makes long merges keep only that part of the usual number of facts apart: with 5, a fifth.
  void divide_room_by(size_t divisor) { room_divisor_ *= divisor; }
  // Whether it has had more facts of exited tasks than there is room for.
  [[nodiscard]] bool has_folded_exited() const { return has_folded_exited_; }

  // Dimensions that are left out are [none], and measures that are left out are unknown. Of the task's labels
  // it takes those that the tab has; any other name that the tab lacks throws std::logic_error.
  // Returns the fact's index.
  size_t add(const Task& task, std::initializer_list<NamedLabel> labels,
             std::initializer_list<NamedValue> values) {
    return add_all(task, {labels.begin(), labels.size()}, {values.begin(), values.size()});
  }
  size_t add_all(const Task& task, std::span<const NamedLabel> labels, std::span<const NamedValue> values);
  Histogram& histogram(size_t fact) { return snapshot_.histograms[fact]; }
  // Passes on a newer label for something that earlier snapshots named, if the tab has that dimension.
  void announce(std::string_view dimension, const LabelPtr& label);
  void add_event(Event event);

  // Merges in the interval that follows what the builder holds.
  void absorb(const Snapshot& next);

  Health& health() { return snapshot_.health; }
  [[nodiscard]] const Snapshot& peek() const { return snapshot_; }
  // Leaves the builder unusable.
  SnapshotPtr finish(int64_t interval_ns);

 private:
  enum class Fold : uint8_t { none, into_process, into_command, into_other };

  uint32_t intern(size_t dimension, const LabelPtr& label);
  // Where the index of the fact with `refs_` is kept, and whether that fact has yet to be made.
  std::pair<uint32_t*, bool> locate_fact();
  // Finds or makes the fact whose refs are in `refs_`, and merges `values` into it.
  size_t merge_fact(std::span<const Value> values, Rule Measure::*rule);
  size_t copy_fact(const Snapshot& from, size_t fact, Rule Measure::*rule);
  [[nodiscard]] bool stands_for_many(size_t fact) const;
  void absorb_health(const Health& next);
  void trim(const std::vector<bool>& current);
  // Returns which of the new facts are current.
  std::vector<bool> fold(const std::vector<Fold>& folds, const std::vector<bool>& current);

  Snapshot snapshot_;
  std::vector<std::pair<size_t, LabelPtr Task::*>> task_dimensions_;
  std::optional<size_t> process_;
  std::optional<size_t> thread_;
  std::vector<uint64_t> dimension_hashes_;
  std::vector<uint64_t> measure_hashes_;
  size_t room_divisor_ = 1;
  bool has_folded_exited_ = false;
  std::vector<FlatMap<uint32_t>> label_index_;
  // Most threads have one fact, and come in the same order each time, so each one's first fact goes by its
  // ref.
  std::vector<uint32_t> first_facts_;
  FlatMap<uint32_t> fact_index_;  // the others
  // The fact that is being added.
  std::vector<uint32_t> refs_;
  std::vector<Value> values_;
};

// Consecutive intervals of one tab, as one.
SnapshotPtr merge(const std::vector<SnapshotPtr>& intervals);

}  // namespace kerntop
