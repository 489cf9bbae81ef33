#include "model/view.hpp"

#include "base/text.hpp"

#include <array>

namespace kerntop {
namespace {

// Eight bytes of a name as a number that sorts as the text does.
uint64_t name_order(const std::string& name, size_t offset) {
  uint64_t order = 0;
  const size_t end = std::min(offset + 8, name.size());
  for (size_t index = offset; index < end; ++index)
    order |= uint64_t{static_cast<unsigned char>(name[index])} << (56 - 8 * (index - offset));
  return order;
}

// A stable sort by `order`. Large inputs are sorted by radix, which keeps a key press within one repaint.
template <typename Item>
void sort_by_order(std::span<Item> items, std::vector<Item>& spare) {
  const auto before = [](const Item& left, const Item& right) { return left.order < right.order; };
  if (std::is_sorted(items.begin(), items.end(), before)) return;
  if (items.size() < 512) {
    std::stable_sort(items.begin(), items.end(), before);
    return;
  }
  uint64_t varying = 0;
  for (const Item& item : items) varying |= item.order ^ items[0].order;
  spare.resize(std::max(spare.size(), items.size()));
  std::span<Item> from = items;
  std::span<Item> to(spare.data(), items.size());
  constexpr unsigned kBits = 11;
  constexpr uint64_t kMask = (1U << kBits) - 1;
  for (unsigned shift = 0; shift < 64; shift += kBits) {
    if (((varying >> shift) & kMask) == 0) continue;
    std::array<uint32_t, kMask + 2> starts{};
    for (const Item& item : from) ++starts[((item.order >> shift) & kMask) + 1];
    for (size_t digit = 1; digit < starts.size(); ++digit) starts[digit] += starts[digit - 1];
    for (const Item& item : from) to[starts[(item.order >> shift) & kMask]++] = item;
    std::swap(from, to);
  }
  if (from.data() != items.data()) std::copy(from.begin(), from.end(), items.begin());
}

// Sorts by eight bytes of the name at a time, going on only within the runs that still tie.
template <typename Item>
void sort_by_name(std::span<Item> items, const std::vector<LabelPtr>& table, uint64_t flip,
                  std::vector<Item>& spare) {
  std::vector<std::pair<std::span<Item>, size_t>> runs{{items, 0}};
  while (!runs.empty()) {
    const auto [run, offset] = runs.back();
    runs.pop_back();
    for (size_t index = 0; index < run.size(); ++index) {
      if (index + 8 < run.size()) __builtin_prefetch(&table[run[index + 8].ref]->name);
      run[index].order = name_order(table[run[index].ref]->name, offset) ^ flip;
    }
    sort_by_order(run, spare);
    for (size_t begin = 0, end = 0; begin < run.size(); begin = end) {
      while (end < run.size() && run[end].order == run[begin].order) ++end;
      const bool names_go_on = ((run[begin].order ^ flip) & 0xffU) != 0;
      if (end - begin > 1 && names_go_on) runs.emplace_back(run.subspan(begin, end - begin), offset + 8);
    }
  }
}

// For each process, the refs from its oldest ancestor in the table down to itself.
std::vector<std::vector<uint32_t>> lineages_of(const std::vector<LabelPtr>& processes, size_t most) {
  // Pids that are used again, or a damaged file, can make a cycle.
  constexpr size_t kLongestWalk = 256;
  FlatMap<uint32_t> by_pid;
  for (uint32_t ref = 1; ref < processes.size(); ++ref) {
    uint32_t& known = by_pid[static_cast<uint64_t>(processes[ref]->pid)];
    if (known == 0 || !processes[ref]->exited) known = ref;
  }
  const auto parent_of = [&](uint32_t ref) {
    const auto* pid = processes[ref]->field<int64_t>("ppid");
    const uint32_t* parent = pid != nullptr && *pid > 0 ? by_pid.find(static_cast<uint64_t>(*pid)) : nullptr;
    return parent != nullptr ? *parent : 0;
  };
  std::vector<std::vector<uint32_t>> lineages(processes.size());
  for (uint32_t ref = 1; ref < processes.size(); ++ref) {
    std::vector<uint32_t>& line = lineages[ref];
    for (uint32_t next = ref; next != 0 && line.size() < kLongestWalk && std::ranges::count(line, next) == 0;
         next = parent_of(next))
      line.push_back(next);
    std::ranges::reverse(line);
    line.resize(std::min(line.size(), most));
    line.back() = ref;
  }
  return lineages;
}

}  // namespace

std::optional<size_t> Preferences::sort_measure(const TabSpec& spec) const {
  for (const auto name : {&Measure::id, &Measure::title}) {
    for (size_t index = 0; index < spec.measures.size(); ++index) {
      if (upper(spec.measures[index].*name) == upper(sort)) return index;
    }
  }
  return std::nullopt;
}

std::vector<SnapshotPtr> Preferences::shown_tabs(const Frame& frame) const {
  std::vector<SnapshotPtr> shown = tabs.empty() ? frame.tabs : std::vector<SnapshotPtr>();
  for (const std::string& id : tabs) shown.push_back(frame.tab(id));
  std::erase_if(shown,
                [](const SnapshotPtr& tab) { return !tab || tab->spec->presentation.only_for_findings; });
  return shown;
}

Query Preferences::query_for(const TabSpec& spec) const {
  Query query;
  query.filter = filter;
  const auto wanted = spec.resolve(group_by);
  query.levels = wanted && !wanted->empty() ? *wanted : spec.resolve(spec.levels).value();
  const auto separate =
      spec.has_separate_level(query.levels) ? spec.measure(spec.presentation.separate_measure) : std::nullopt;
  query.sort = sort_measure(spec).value_or(separate.value_or(spec.main_measure()));
  query.rows = rows;
  return query;
}

void View::reset(SnapshotPtr snapshot, Query query) {
  if (snapshot != snapshot_) {
    keys_.resize(snapshot->labels.size());
    for (std::vector<uint64_t>& keys : keys_) keys.clear();
  }
  snapshot_ = std::move(snapshot);
  query_ = std::move(query);
  facts_ = query_.filter.select(*snapshot_);
  const std::vector<std::string>& separate = spec().presentation.separate_levels;
  if (const auto level = separate.empty() ? std::nullopt : spec().dimension(separate[0])) {
    const bool wanted = spec().has_separate_level(query_.levels);
    std::erase_if(facts_, [&](uint32_t fact) { return (snapshot_->ref(fact, *level) != 0) != wanted; });
  }
  nodes_.assign(1, {0, 0, static_cast<uint32_t>(facts_.size()), {}, 0, false});
  lineages_.clear();
  if (spec().is_family_tree(query_.levels))
    lineages_ = lineages_of(snapshot_->labels[query_.levels[0]], query_.levels.size());
  cached_values_.clear();
  histogram_row_ = UINT32_MAX;
}

void View::index_labels(size_t dimension) {
  const std::vector<LabelPtr>& table = snapshot_->labels[dimension];
  if (!keys_[dimension].empty()) return;
  keys_[dimension].resize(table.size());
  for (size_t ref = 0; ref < table.size(); ++ref) keys_[dimension][ref] = table[ref]->key;
  slots_.resize(std::max(slots_.size(), table.size()));
}

const LabelPtr& View::shared_label(Row row) const {
  const Node& node = nodes_[row];
  if (node.depth == 0) return none_label();
  return node.ref == kOtherRef ? other_label() : snapshot_->labels[query_.levels[level(row)]][node.ref];
}

View::Rows View::children(Row row) {
  if (!nodes_[row].grouped) group(row);
  return nodes_[row].children;
}

View::Rows View::shown_children(Row row) {
  Rows rows = children(row);
  // With nothing below it either, a lone [none] at the top stays: it is all that there is to show.
  while (rows.size() == 1 && nodes_[rows.first].ref == 0 &&
         (row != kRoot || has_shown_children(rows.first))) {
    rows = children(rows.first);
  }
  return rows;
}

bool View::has_shown_children(Row row) const {
  if (nodes_[row].ref == kOtherRef) return false;
  for (const uint32_t fact : facts(row)) {
    for (size_t depth = nodes_[row].depth; depth < query_.levels.size(); ++depth) {
      if (ref_at(fact, depth) != 0) return true;
    }
  }
  return false;
}

// Reorders the parent's facts to follow groups_, and leaves the end of each group's run in slots_.
void View::lay_out(const Node& parent) {
  uint32_t next = parent.begin;
  for (const Group& each : groups_) slots_[each.ref] = std::exchange(next, next + each.count);
  spare_facts_.assign(facts_.begin() + parent.begin, facts_.begin() + parent.end);
  for (const uint32_t fact : spare_facts_) facts_[slots_[ref_at(fact, parent.depth)]++] = fact;
}

void View::sort_groups(const Node& parent, size_t dimension) {
  const std::vector<LabelPtr>& table = snapshot_->labels[dimension];
  const uint64_t flip = query_.descending ? UINT64_MAX : 0;
  if (query_.sort == Query::kByName) {
    sort_by_name<Group>(groups_, table, flip, spare_groups_);
    return;
  }
  uint32_t begin = parent.begin;
  for (Group& each : groups_) {
    Value value = 0;
    if (query_.sort == Query::kByPid) {
      value = table[each.ref]->tid != 0 ? table[each.ref]->tid : table[each.ref]->pid;
    } else {
      value = measure_of({facts_.data() + begin, each.count}, query_.sort);
    }
    each.order = (static_cast<uint64_t>(value) ^ uint64_t{1} << 63U) ^ flip;
    begin += each.count;
  }
  sort_by_order<Group>(groups_, spare_groups_);
}

void View::group(Row row) {
  nodes_[row].grouped = true;
  const Node parent = nodes_[row];
  if (parent.depth >= query_.levels.size() || parent.ref == kOtherRef) return;
  const size_t dimension = query_.levels[parent.depth];
  const std::vector<LabelPtr>& table = snapshot_->labels[dimension];
  index_labels(dimension);

  groups_.clear();
  groups_.reserve(std::min<size_t>(parent.end - parent.begin, table.size()));
  for (const uint32_t fact : facts(row)) {
    const uint32_t ref = ref_at(fact, parent.depth);
    if (slots_[ref]++ == 0) groups_.push_back({0, ref, 0});
  }
  for (Group& each : groups_) each.count = slots_[each.ref];
  if (groups_.size() > 1) {
    lay_out(parent);
    sort_groups(parent, dimension);
    // Where rows are cut, what was folded earlier joins them, so that there is one [other].
    if (query_.rows != 0 && groups_.size() > query_.rows) {
      std::stable_partition(groups_.begin(), groups_.end(),
                            [&](const Group& each) { return table[each.ref]->key != other_label()->key; });
    }
    if (!lineages_.empty())
      std::stable_partition(groups_.begin(), groups_.end(), [](const Group& each) { return each.ref != 0; });
    lay_out(parent);
  }
  // In a family tree, a process's own facts count in its row, and get none below it.
  uint32_t end = parent.end;
  if (!lineages_.empty() && !groups_.empty() && groups_.back().ref == 0) {
    end -= groups_.back().count;
    slots_[0] = 0;
    groups_.pop_back();
  }

  const size_t kept = query_.rows == 0 ? groups_.size() : std::min(groups_.size(), query_.rows);
  const auto depth = static_cast<uint16_t>(parent.depth + 1);
  const auto first = static_cast<Row>(nodes_.size());
  if (row == kRoot) nodes_.reserve(facts_.size() + kept + 2);
  uint32_t begin = parent.begin;
  for (size_t index = 0; index < kept; ++index) {
    nodes_.push_back({groups_[index].ref, begin, begin + groups_[index].count, {}, depth, false});
    begin += groups_[index].count;
  }
  if (begin < end) nodes_.push_back({kOtherRef, begin, end, {}, depth, false});
  nodes_[row].children = {first, static_cast<Row>(nodes_.size())};
  for (const Group& each : groups_) slots_[each.ref] = 0;
}

Value View::count_threads(std::span<const uint32_t> facts, size_t measure) {
  const size_t dimension = spec().dimension(kThread).value_or(spec().dimension(kProcess).value_or(0));
  thread_marks_.resize(snapshot_->labels[dimension].size());
  ++thread_mark_;
  Value count = 0;
  for (const uint32_t fact : facts) {
    if (snapshot_->label(fact, dimension)->key == other_label()->key) {
      count = combine(Rule::sum, count, snapshot_->values_of(fact)[measure]);
    } else if (std::exchange(thread_marks_[snapshot_->ref(fact, dimension)], thread_mark_) != thread_mark_) {
      // One label may stand for several goroutines.
      count = combine(Rule::sum, count, std::max<Value>(snapshot_->values_of(fact)[measure], 1));
    }
  }
  return count;
}

Histogram View::merge_histograms(std::span<const uint32_t> facts) const {
  Histogram merged;
  if (snapshot_->histograms.empty()) return merged;
  for (const uint32_t fact : facts) merged.merge(snapshot_->histograms[fact]);
  return merged;
}

Value View::combine_facts(std::span<const uint32_t> facts, size_t measure) const {
  const Rule rule = spec().measures[measure].across_rows;
  const size_t stride = spec().measures.size();
  const Value* column = snapshot_->values.data() + measure;
  Value result = column[facts[0] * stride];
  for (const uint32_t fact : facts.subspan(1)) result = combine(rule, result, column[fact * stride]);
  return result;
}

// A bucket's middle can lie outside what was seen.
Value View::percentile_of(std::span<const uint32_t> facts, const Histogram& merged, int percent) const {
  if (merged.empty()) return kUnknown;
  const auto bound = [&](const std::string& id) {
    const auto measure = spec().measure(id);
    return measure ? combine_facts(facts, *measure) : kUnknown;
  };
  const Presentation& presentation = spec().presentation;
  return combine(Rule::min, std::max(merged.percentile(percent), bound(presentation.histogram_floor)),
                 bound(presentation.histogram_ceiling));
}

Value View::measure_of(std::span<const uint32_t> facts, size_t measure, const Histogram* merged) {
  const Measure& how = spec().measures[measure];
  if (how.across_rows == Rule::percentile) {
    return merged != nullptr ? percentile_of(facts, *merged, how.percent)
                             : percentile_of(facts, merge_histograms(facts), how.percent);
  }
  if (facts.empty()) return 0;
  if (how.across_rows == Rule::distinct && facts.size() > 1) return count_threads(facts, measure);
  return combine_facts(facts, measure);
}

const Histogram& View::histogram(Row row) {
  if (histogram_row_ != row) histogram_ = merge_histograms(facts(row));
  histogram_row_ = row;
  return histogram_;
}

Value View::value(Row row, size_t measure) {
  constexpr size_t kWorthCaching = 64;
  const auto work_out = [&] {
    const bool needs_histogram = spec().measures[measure].across_rows == Rule::percentile;
    return measure_of(facts(row), measure, needs_histogram ? &histogram(row) : nullptr);
  };
  if (facts(row).size() < kWorthCaching) return work_out();
  const auto [cached, created] = cached_values_.insert(uint64_t{row} << 16U | measure);
  if (created) *cached = work_out();
  return *cached;
}

Value View::value(Row row, std::string_view measure) {
  const auto index = spec().measure(measure);
  return index ? value(row, *index) : kUnknown;
}

std::optional<View> view_of(const Frame& frame, std::string_view tab, const Filter& filter,
                            const std::vector<std::string>& levels, const std::string& sort) {
  const SnapshotPtr facts = frame.tab(tab);
  if (!facts || !facts->health.collected() || !facts->spec->resolve(levels) ||
      (!sort.empty() && !facts->spec->measure(sort)))
    return std::nullopt;
  return View(facts, Preferences{.filter = filter, .group_by = levels, .sort = sort}.query_for(*facts->spec));
}

std::vector<LabelPtr> largest_path(const Frame& frame, std::string_view tab, const Filter& filter,
                                   const std::vector<std::string>& levels, const std::string& sort) {
  std::optional<View> view = view_of(frame, tab, filter, levels, sort);
  if (!view) return {};
  std::vector<LabelPtr> labels;
  for (View::Rows rows = view->children(View::kRoot); !rows.empty(); rows = view->children(rows.first))
    labels.push_back(view->shared_label(rows.first));
  return labels;
}

}  // namespace kerntop
