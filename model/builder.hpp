#pragma once

#include <initializer_list>

#include "model/flat_map.hpp"
#include "model/snapshot.hpp"

namespace kerntop {

// Gathers facts into a snapshot. Facts with the same labels become one.
class SnapshotBuilder {
 public:
  // What a long merge keeps apart. Beyond these, the smallest facts go to [other].
  static constexpr size_t kKeptExited = 10'000;
  static constexpr size_t kKeptQuiet = 20'000;

  explicit SnapshotBuilder(const SpecPtr& spec, size_t expected_facts = 0);

  // `own` holds the labels after the task's, in the spec's order; null stands for none, and labels or
  // values beyond the spec's are ignored. Returns the fact's index.
  size_t add(const Task& task, std::initializer_list<LabelPtr> own, std::initializer_list<Value> values);
  Histogram& histogram(size_t fact) { return snapshot_.histograms[fact]; }
  // Passes on a newer label for something that earlier snapshots named.
  void announce(size_t dimension, const LabelPtr& label) { intern(dimension, label); }

  // Merges in the interval that follows what the builder holds.
  // With a `thrift` of 4, say, only a quarter as many facts are kept apart.
  void absorb(const Snapshot& next, size_t thrift = 1);

  Health& health() { return snapshot_.health; }
  [[nodiscard]] const Snapshot& peek() const { return snapshot_; }
  // Leaves the builder unusable.
  SnapshotPtr finish(int64_t interval_ns);

 private:
  uint32_t intern(size_t dimension, const LabelPtr& label);
  // Finds or makes the fact whose refs are in `refs_`, and merges `values` into it.
  size_t merge_fact(std::span<const Value> values, Rule Measure::*rule);
  size_t copy_fact(const Snapshot& from, size_t fact, Rule Measure::*rule);
  void absorb_health(const Health& next);
  void trim(const std::vector<bool>& current, size_t thrift);

  Snapshot snapshot_;
  std::vector<FlatMap<uint32_t>> label_index_;
  FlatMap<uint32_t> fact_index_;
  std::vector<uint32_t> refs_;
};

// Running totals over frames with the same tabs.
class Totals {
 public:
  // `stack_thrift` is for tabs with stacks, where a fact and its labels take several times the memory.
  explicit Totals(size_t stack_thrift = 1) : stack_thrift_(stack_thrift) {}

  void add(const Frame& frame);
  // The totals so far, as a frame that ends with the last one added.
  [[nodiscard]] FramePtr frame() const;
  [[nodiscard]] size_t facts() const;
  [[nodiscard]] bool empty() const { return tabs_.empty(); }

 private:
  size_t stack_thrift_;
  Frame sum_;
  std::vector<SnapshotBuilder> tabs_;
};

}  // namespace kerntop
