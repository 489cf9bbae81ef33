#include "model/builder.hpp"

#include <stdexcept>

namespace kerntop {
namespace {

// All but the `kept` largest facts of a pool. The slack spares a pool that grows slowly a cut in each frame.
std::vector<uint32_t> smallest(const Snapshot& snapshot, std::vector<uint32_t> pool, size_t kept) {
  if (pool.size() <= kept + kept / 8) return {};
  const size_t measure = snapshot.spec->main_measure();
  const auto larger = [&](uint32_t left, uint32_t right) {
    return std::pair(snapshot.values_of(left)[measure], left) >
           std::pair(snapshot.values_of(right)[measure], right);
  };
  const auto cut = pool.begin() + static_cast<ptrdiff_t>(kept);
  std::nth_element(pool.begin(), cut, pool.end(), larger);
  pool.erase(pool.begin(), cut);
  return pool;
}

// The task may be the fact's own, or one that it waited for.
bool names_exited_task(const Snapshot& snapshot, size_t fact) {
  for (size_t dimension = 0; dimension < snapshot.labels.size(); ++dimension) {
    if (snapshot.label(fact, dimension)->exited) return true;
  }
  return false;
}

// Ids are nearly always given in the spec's order, so the search begins at `expected`.
size_t index_of(const Id& id, const std::vector<uint64_t>& hashes, size_t expected, const TabSpec& spec) {
  if (expected < hashes.size() && hashes[expected] == id.hash) return expected;
  const auto found = std::find(hashes.begin(), hashes.end(), id.hash);
  if (found == hashes.end()) throw std::logic_error("tab " + spec.id + " has no " + std::string(id.text));
  return static_cast<size_t>(found - hashes.begin());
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

}  // namespace

SnapshotBuilder::SnapshotBuilder(const SpecPtr& spec, size_t expected_facts)
    : snapshot_(spec),
      process_(spec->dimension(kProcess)),
      thread_(spec->dimension(kThread)),
      label_index_(spec->dimensions.size()),
      refs_(spec->dimensions.size()),
      values_(spec->measures.size()) {
  for (const auto& [id, label] : {std::pair(kProcess, &Task::process), std::pair(kComm, &Task::comm),
                                  std::pair(kCgroup, &Task::cgroup), std::pair(kThread, &Task::thread),
                                  std::pair(kContainer, &Task::container), std::pair(kUser, &Task::user)}) {
    if (const auto dimension = spec->dimension(id)) task_dimensions_.emplace_back(*dimension, label);
  }
  for (const Dimension& dimension : spec->dimensions) dimension_hashes_.push_back(hash_text(dimension.id));
  for (const Measure& measure : spec->measures) measure_hashes_.push_back(hash_text(measure.id));
  snapshot_.refs.reserve(expected_facts * refs_.size());
  snapshot_.values.reserve(expected_facts * values_.size());
  if (!spec->histogram.empty()) snapshot_.histograms.reserve(expected_facts);
  if (thread_) label_index_[*thread_].reserve(expected_facts);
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

void SnapshotBuilder::announce(std::string_view dimension, const LabelPtr& label) {
  if (const auto index = snapshot_.spec->dimension(dimension)) intern(*index, label);
}

void SnapshotBuilder::add_event(Event event) {
  constexpr size_t kMostEvents = 256;
  if (snapshot_.events.size() == kMostEvents) snapshot_.events.erase(snapshot_.events.begin());
  snapshot_.events.push_back(std::move(event));
}

// Such a fact carries the number of threads that were folded into it.
bool SnapshotBuilder::stands_for_many(size_t fact) const {
  const auto finest = thread_ ? thread_ : process_;
  return finest && snapshot_.label(fact, *finest)->key == other_label()->key;
}

std::pair<uint32_t*, bool> SnapshotBuilder::locate_fact() {
  constexpr uint32_t kNoFact = UINT32_MAX;
  if (thread_) {
    first_facts_.resize(snapshot_.labels[*thread_].size(), kNoFact);
    uint32_t& first = first_facts_[refs_[*thread_]];
    if (first == kNoFact) return {&first, true};
    if (std::equal(refs_.begin(), refs_.end(), &snapshot_.refs[first * refs_.size()])) return {&first, false};
  }
  return fact_index_.insert(hash_refs(refs_));
}

size_t SnapshotBuilder::merge_fact(std::span<const Value> values, Rule Measure::*rule) {
  const auto [index, created] = locate_fact();
  if (created) return *index = append_fact(snapshot_, refs_, values);
  const std::vector<Measure>& measures = snapshot_.spec->measures;
  Value* sums = &snapshot_.values[*index * measures.size()];
  for (size_t measure = 0; measure < measures.size(); ++measure) {
    const Rule how = measures[measure].*rule;
    sums[measure] = combine(how == Rule::distinct && stands_for_many(*index) ? Rule::sum : how, sums[measure],
                            values[measure]);
  }
  return *index;
}

size_t SnapshotBuilder::add_all(const Task& task, std::span<const NamedLabel> labels,
                                std::span<const NamedValue> values) {
  const TabSpec& spec = *snapshot_.spec;
  std::fill(refs_.begin(), refs_.end(), 0);
  for (const auto& [dimension, label] : task_dimensions_) refs_[dimension] = intern(dimension, task.*label);
  size_t next = task_dimensions_.size();
  for (const NamedLabel& named : labels) {
    next = index_of(named.dimension, dimension_hashes_, next, spec);
    refs_[next] = intern(next, named.label);
    ++next;
  }
  std::fill(values_.begin(), values_.end(), kUnknown);
  next = 0;
  for (const NamedValue& named : values) {
    next = index_of(named.measure, measure_hashes_, next, spec);
    values_[next++] = named.value;
  }
  return merge_fact(values_, &Measure::across_rows);
}

size_t SnapshotBuilder::copy_fact(const Snapshot& from, size_t fact, Rule Measure::*rule) {
  const size_t index = merge_fact(from.values_of(fact), rule);
  if (!from.histograms.empty() && !snapshot_.histograms.empty())
    histogram(index).merge(from.histograms[fact]);
  return index;
}

void SnapshotBuilder::absorb_health(const Health& next) {
  Health& sum = health();
  sum.lost = saturating_sum(sum.lost, next.lost);
  sum.note = next.note;
  sum.sampled = sum.sampled || next.sampled;
  if (snapshot_.interval_ns == 0) {
    sum.state = next.state;
    sum.reason = next.reason;
  } else if (next.state == State::degraded || next.state == State::unavailable) {
    sum.degrade(next.reason);
  }
}

void SnapshotBuilder::absorb(const Snapshot& next) {
  const std::vector<Measure>& measures = snapshot_.spec->measures;
  // A collector that is merely late delivers its interval afterwards, so the totals stay whole.
  const bool late = next.health.state == State::degraded && next.interval_ns == 0 && next.size() == 0;
  if (late && snapshot_.interval_ns > 0) return;
  absorb_health(next.health);
  snapshot_.interval_ns = saturating_sum(snapshot_.interval_ns, next.interval_ns);
  if (!next.health.collected()) return;
  for (const Event& event : next.events) add_event(event);

  for (size_t measure = 0; measure < measures.size(); ++measure) {
    if (measures[measure].across_time != Rule::latest) continue;
    for (size_t index = measure; index < snapshot_.values.size(); index += measures.size()) {
      if (snapshot_.values[index] != kUnknown) snapshot_.values[index] = 0;
    }
  }

  constexpr uint32_t kUnmapped = UINT32_MAX;
  std::vector<std::vector<uint32_t>> mapped;
  for (const auto& table : next.labels) mapped.emplace_back(table.size(), kUnmapped);
  std::vector<bool> current(snapshot_.size() + next.size());
  for (size_t fact = 0; fact < next.size(); ++fact) {
    for (size_t dimension = 0; dimension < refs_.size(); ++dimension) {
      const uint32_t theirs = next.ref(fact, dimension);
      uint32_t& ref = mapped[dimension][theirs];
      if (ref == kUnmapped) {
        // Labels tend to come in the same order as before, which saves a look-up.
        const LabelPtr& label = next.labels[dimension][theirs];
        const std::vector<LabelPtr>& table = snapshot_.labels[dimension];
        const uint32_t guess = refs_[dimension] + 1;
        ref = guess < table.size() && table[guess] == label ? guess : intern(dimension, label);
      }
      refs_[dimension] = ref;
    }
    current[copy_fact(next, fact, &Measure::across_time)] = true;
  }
  for (size_t dimension = 0; dimension < refs_.size(); ++dimension) {
    for (size_t index = 1; index < mapped[dimension].size(); ++index) {
      if (mapped[dimension][index] == kUnmapped) intern(dimension, next.labels[dimension][index]);
    }
  }
  trim(current);
}

void SnapshotBuilder::trim(const std::vector<bool>& current) {
  if (snapshot_.size() <= kKeptExited / room_divisor_) return;
  // Marks the smallest of the facts that have gone quiet, and says whether there were any.
  const auto mark = [&](const std::vector<bool>& active, Fold how, std::vector<Fold>& folds) {
    std::vector<uint32_t> exited;
    std::vector<uint32_t> quiet;
    for (uint32_t fact = 0; fact < snapshot_.size(); ++fact) {
      if (!active[fact]) (names_exited_task(snapshot_, fact) ? exited : quiet).push_back(fact);
    }
    exited = smallest(snapshot_, std::move(exited), kKeptExited / room_divisor_);
    has_folded_exited_ = has_folded_exited_ || !exited.empty();
    quiet = smallest(snapshot_, std::move(quiet), kKeptQuiet / room_divisor_);
    exited.insert(exited.end(), quiet.begin(), quiet.end());
    folds.assign(snapshot_.size(), Fold::none);
    for (const uint32_t fact : exited) folds[fact] = how;
    return !exited.empty();
  };
  std::vector<Fold> folds;
  if (!mark(current, Fold::into_process, folds)) return;

  // A process keeps what is folded for as long as it has a fact of its own, or is still running.
  std::vector<bool> keeps(process_ ? snapshot_.labels[*process_].size() : 0);
  for (size_t fact = 0; process_ && fact < snapshot_.size(); ++fact) {
    if (folds[fact] == Fold::none || !snapshot_.label(fact, *process_)->exited)
      keeps[snapshot_.ref(fact, *process_)] = true;
  }
  for (size_t fact = 0; fact < snapshot_.size(); ++fact) {
    if (folds[fact] != Fold::none && !(process_ && keeps[snapshot_.ref(fact, *process_)]))
      folds[fact] = Fold::into_command;
  }
  // With more processes or commands than there is room for, the smallest go too.
  if (mark(fold(folds, current), Fold::into_other, folds)) fold(folds, std::vector<bool>(folds.size()));
}

std::vector<bool> SnapshotBuilder::fold(const std::vector<Fold>& folds, const std::vector<bool>& current) {
  fact_index_.clear();
  label_index_.clear();
  // For each dimension, the last fold that leaves it as it is.
  std::vector<Fold> survives(refs_.size(), Fold::none);
  for (const auto& [dimension, label] : task_dimensions_) {
    if (dimension != thread_)
      survives[dimension] = dimension == process_ ? Fold::into_process : Fold::into_command;
  }
  // It will grow about as large again before the next trim, and must not have to double.
  SnapshotBuilder kept(snapshot_.spec, snapshot_.size() + snapshot_.size() / 8);
  kept.room_divisor_ = room_divisor_;
  kept.has_folded_exited_ = has_folded_exited_;
  kept.snapshot_.health = snapshot_.health;
  kept.snapshot_.interval_ns = snapshot_.interval_ns;
  kept.snapshot_.events = std::move(snapshot_.events);
  std::vector<bool> still_current(snapshot_.size());
  for (size_t fact = 0; fact < snapshot_.size(); ++fact) {
    for (size_t dimension = 0; dimension < refs_.size(); ++dimension) {
      const bool stays = folds[fact] <= survives[dimension];
      kept.refs_[dimension] =
          kept.intern(dimension, stays ? snapshot_.label(fact, dimension) : other_label());
    }
    const size_t index = kept.copy_fact(snapshot_, fact, &Measure::across_rows);
    if (current[fact]) still_current[index] = true;
  }
  *this = std::move(kept);
  return still_current;
}

SnapshotPtr SnapshotBuilder::finish(int64_t interval_ns) {
  snapshot_.interval_ns = interval_ns;
  return std::make_shared<const Snapshot>(std::move(snapshot_));
}

SnapshotPtr merge(const std::vector<SnapshotPtr>& intervals) {
  if (intervals.size() == 1) return intervals[0];
  SnapshotBuilder merged(intervals[0]->spec);
  for (const SnapshotPtr& interval : intervals) merged.absorb(*interval);
  return merged.finish(merged.peek().interval_ns);
}

}  // namespace kerntop
