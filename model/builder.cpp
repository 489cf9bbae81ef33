#include "model/builder.hpp"

namespace kerntop {
namespace {

bool has_exited(const Snapshot& snapshot, size_t fact) {
  const bool has_thread = snapshot.labels.size() > kThread;
  return snapshot.label(fact, kProcess)->exited || (has_thread && snapshot.label(fact, kThread)->exited);
}

// Marks all but the `kept` largest facts of a pool. The slack makes this happen rarely.
bool mark_smallest(const Snapshot& snapshot, std::vector<uint32_t>& pool, size_t kept,
                   std::vector<bool>& marks) {
  if (pool.size() <= kept + kept / 4) return false;
  const size_t measure = snapshot.spec->measure(snapshot.spec->sort).value_or(0);
  const auto larger = [&](uint32_t left, uint32_t right) {
    return std::pair(snapshot.values_of(left)[measure], left) >
           std::pair(snapshot.values_of(right)[measure], right);
  };
  std::nth_element(pool.begin(), pool.begin() + static_cast<ptrdiff_t>(kept), pool.end(), larger);
  for (size_t index = kept; index < pool.size(); ++index) marks[pool[index]] = true;
  return true;
}

uint64_t hash_refs(std::span<const uint32_t> refs) {
  uint64_t hash = 0;
  for (const uint32_t ref : refs) hash = mix(hash, ref);
  return hash;
}

uint32_t append_fact(Snapshot& snapshot, const std::vector<uint32_t>& refs, std::span<const Value> values) {
  const auto index = static_cast<uint32_t>(snapshot.size());
  snapshot.refs.insert(snapshot.refs.end(), refs.begin(), refs.end());
  snapshot.values.insert(snapshot.values.end(), values.data(),
                         values.data() + snapshot.spec->measures.size());
  if (!snapshot.spec->histogram.empty()) snapshot.histograms.emplace_back();
  return index;
}

void combine_into(Snapshot& snapshot, size_t fact, std::span<const Value> values, Rule Measure::*rule) {
  const std::vector<Measure>& measures = snapshot.spec->measures;
  Value* sums = &snapshot.values[fact * measures.size()];
  for (size_t measure = 0; measure < measures.size(); ++measure) {
    Rule how = measures[measure].*rule;
    // A fact without a thread of its own carries the number of threads that were folded into it.
    if (how == Rule::distinct && snapshot.label(fact, kProcess)->key == other_label()->key) how = Rule::sum;
    sums[measure] = combine(how, sums[measure], values[measure]);
  }
}

}  // namespace

SnapshotBuilder::SnapshotBuilder(const SpecPtr& spec, size_t expected_facts)
    : snapshot_(spec), label_index_(spec->dimensions.size()), refs_(spec->dimensions.size()) {
  snapshot_.refs.reserve(expected_facts * refs_.size());
  snapshot_.values.reserve(expected_facts * spec->measures.size());
  if (!spec->histogram.empty()) snapshot_.histograms.reserve(expected_facts);
  if (label_index_.size() > kThread) label_index_[kThread].reserve(expected_facts);
}

uint32_t SnapshotBuilder::intern(size_t dimension, const LabelPtr& label) {
  if (!label || label == none_label()) return 0;
  std::vector<LabelPtr>& table = snapshot_.labels[dimension];
  if (table.back() == label) return static_cast<uint32_t>(table.size() - 1);
  const auto [index, created] = label_index_[dimension].insert(label->key);
  if (created) {
    *index = static_cast<uint32_t>(table.size());
    table.push_back(label);
  } else if (table[*index] != label) {
    table[*index] = label;
  }
  return *index;
}

size_t SnapshotBuilder::merge_fact(std::span<const Value> values, Rule Measure::*rule) {
  // Facts that were known to be new are indexed only once something has to be looked up.
  for (size_t fact = fact_index_.size(); fact < snapshot_.size(); ++fact) {
    fact_index_[hash_refs({&snapshot_.refs[fact * refs_.size()], refs_.size()})] =
        static_cast<uint32_t>(fact);
  }
  const auto [index, created] = fact_index_.insert(hash_refs(refs_));
  if (created) return *index = append_fact(snapshot_, refs_, values);
  combine_into(snapshot_, *index, values, rule);
  return *index;
}

size_t SnapshotBuilder::add(const Task& task, std::initializer_list<LabelPtr> own,
                            std::initializer_list<Value> values) {
  if (values.size() < snapshot_.spec->measures.size()) throw std::logic_error("a fact lacks measures");
  const size_t last_dimension = std::min<size_t>(kThread, refs_.size() - 1);
  const size_t labels_before = snapshot_.labels[last_dimension].size();
  size_t dimension = 0;
  const auto set = [&](const LabelPtr& label) {
    if (dimension < refs_.size()) refs_[dimension] = intern(dimension, label);
    ++dimension;
  };
  set(task.process);
  set(task.comm);
  set(task.cgroup);
  if (refs_.size() > kThread && snapshot_.spec->dimensions[kThread] == std::string_view("thread"))
    set(task.thread);
  for (const LabelPtr& label : own) set(label);
  while (dimension < refs_.size()) set(nullptr);
  // The first fact of a thread cannot be a repeat.
  if (refs_[last_dimension] == labels_before)
    return append_fact(snapshot_, refs_, {values.begin(), values.size()});
  return merge_fact({values.begin(), values.size()}, &Measure::across_rows);
}

size_t SnapshotBuilder::copy_fact(const Snapshot& from, size_t fact, Rule Measure::*rule) {
  // From one interval to the next, most facts keep their place.
  const bool in_place =
      fact < snapshot_.size() && std::equal(refs_.begin(), refs_.end(), &snapshot_.refs[fact * refs_.size()]);
  if (in_place) combine_into(snapshot_, fact, from.values_of(fact), rule);
  const size_t index = in_place ? fact : merge_fact(from.values_of(fact), rule);
  if (!from.histograms.empty() && !snapshot_.histograms.empty())
    histogram(index).merge(from.histograms[fact]);
  return index;
}

void SnapshotBuilder::absorb_health(const Health& next) {
  Health& sum = health();
  sum.lost = saturating_sum(sum.lost, next.lost);
  sum.note = next.note;
  if (snapshot_.interval_ns == 0) {
    sum.state = next.state;
    sum.reason = next.reason;
  } else if (next.state == State::degraded || next.state == State::unavailable) {
    sum.degrade(next.reason);
  }
}

void SnapshotBuilder::absorb(const Snapshot& next, size_t thrift) {
  const std::vector<Measure>& measures = snapshot_.spec->measures;
  // A collector that is merely late delivers its interval afterwards, so the totals stay whole.
  const bool late = next.health.state == State::degraded && next.interval_ns == 0 && next.size() == 0;
  if (late && snapshot_.interval_ns > 0) return;
  absorb_health(next.health);
  snapshot_.interval_ns = saturating_sum(snapshot_.interval_ns, next.interval_ns);
  if (!next.health.collected()) return;

  for (size_t measure = 0; measure < measures.size(); ++measure) {
    if (measures[measure].across_time != Rule::latest) continue;
    for (size_t index = measure; index < snapshot_.values.size(); index += measures.size()) {
      snapshot_.values[index] = std::min<Value>(snapshot_.values[index], 0);
    }
  }

  constexpr uint32_t kUnmapped = UINT32_MAX;
  std::vector<std::vector<uint32_t>> mapped;
  for (const auto& table : next.labels) mapped.emplace_back(table.size(), kUnmapped);
  std::vector<bool> current(snapshot_.size() + next.size());
  for (size_t fact = 0; fact < next.size(); ++fact) {
    for (size_t dimension = 0; dimension < refs_.size(); ++dimension) {
      const uint32_t theirs = next.ref(fact, dimension);
      const std::vector<LabelPtr>& table = snapshot_.labels[dimension];
      const LabelPtr& label = next.labels[dimension][theirs];
      uint32_t& ref = mapped[dimension][theirs];
      if (ref == kUnmapped)
        ref = theirs < table.size() && table[theirs] == label ? theirs : intern(dimension, label);
      refs_[dimension] = ref;
    }
    current[copy_fact(next, fact, &Measure::across_time)] = true;
  }
  for (size_t dimension = 0; dimension < refs_.size(); ++dimension) {
    for (size_t index = 1; index < mapped[dimension].size(); ++index) {
      if (mapped[dimension][index] == kUnmapped) intern(dimension, next.labels[dimension][index]);
    }
  }
  trim(current, thrift);
}

void SnapshotBuilder::trim(const std::vector<bool>& current, size_t thrift) {
  if (snapshot_.size() <= kKeptExited / thrift) return;
  std::vector<uint32_t> exited;
  std::vector<uint32_t> quiet;
  for (uint32_t fact = 0; fact < snapshot_.size(); ++fact) {
    if (!current[fact]) (has_exited(snapshot_, fact) ? exited : quiet).push_back(fact);
  }
  std::vector<bool> folded(snapshot_.size());
  const bool any_exited = mark_smallest(snapshot_, exited, kKeptExited / thrift, folded);
  const bool any_quiet = mark_smallest(snapshot_, quiet, kKeptQuiet / thrift, folded);
  if (!any_exited && !any_quiet) return;

  fact_index_.clear();
  label_index_.clear();
  // It will grow about as large again before the next trim, and must not have to double.
  SnapshotBuilder kept(snapshot_.spec, snapshot_.size() + snapshot_.size() / 4);
  kept.snapshot_.health = snapshot_.health;
  kept.snapshot_.interval_ns = snapshot_.interval_ns;
  for (size_t fact = 0; fact < snapshot_.size(); ++fact) {
    for (size_t dimension = 0; dimension < refs_.size(); ++dimension) {
      kept.refs_[dimension] =
          kept.intern(dimension, folded[fact] ? other_label() : snapshot_.label(fact, dimension));
    }
    kept.copy_fact(snapshot_, fact, &Measure::across_rows);
  }
  *this = std::move(kept);
}

SnapshotPtr SnapshotBuilder::finish(int64_t interval_ns) {
  snapshot_.interval_ns = interval_ns;
  return std::make_shared<const Snapshot>(std::move(snapshot_));
}

void Totals::add(const Frame& frame) {
  sum_.time_ns = frame.time_ns;
  sum_.host = frame.host;
  sum_.interval_ns = saturating_sum(sum_.interval_ns, frame.interval_ns);
  sum_.cost_ns = combine(Rule::sum, sum_.cost_ns, frame.cost_ns);
  for (const SnapshotPtr& tab : frame.tabs) {
    const TabSpec& spec = *tab->spec;
    auto builder = std::find_if(tabs_.begin(), tabs_.end(),
                                [&](const SnapshotBuilder& each) { return each.peek().spec->id == spec.id; });
    if (builder == tabs_.end()) builder = tabs_.emplace(tabs_.end(), tab->spec);
    const TabSpec& first = *builder->peek().spec;
    if (first.dimensions == spec.dimensions && first.measures.size() == spec.measures.size()) {
      builder->absorb(*tab, spec.dimension("stack") ? stack_thrift_ : 1);
    } else {
      builder->health().degrade("frames with other columns are left out of the totals");
    }
  }
}

size_t Totals::facts() const {
  size_t count = 0;
  for (const SnapshotBuilder& tab : tabs_) count += tab.peek().size();
  return count;
}

FramePtr Totals::frame() const {
  auto result = std::make_shared<Frame>(sum_);
  for (const SnapshotBuilder& tab : tabs_)
    result->tabs.push_back(std::make_shared<const Snapshot>(tab.peek()));
  return result;
}

}  // namespace kerntop
