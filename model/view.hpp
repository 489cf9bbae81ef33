#pragma once

#include "base/flat_map.hpp"
#include "model/filter.hpp"

namespace kerntop {

struct Query {
  static constexpr size_t kByName = SIZE_MAX;
  static constexpr size_t kByPid = SIZE_MAX - 1;

  Filter filter;
  std::vector<size_t> levels;  // dimensions
  size_t sort = 0;             // a measure, or one of the above
  bool descending = true;
  size_t rows = 0;  // rows under one parent, the rest merged into [other]; 0 is all
};

// What the user asked of all tabs. Each tab takes the parts that apply to it.
struct Preferences {
  Filter filter;
  std::vector<std::string> tabs;  // those to print, in this order; empty for all
  std::vector<std::string> group_by;
  std::string sort;
  size_t rows = 0;
  size_t max_depth = 0;
  bool cumulative = false;
  bool rows_given = false;  // so that text folds no quiet rows

  // The measure that `sort` names in that tab, by its id or its title, in any case.
  [[nodiscard]] std::optional<size_t> sort_measure(const TabSpec& spec) const;
  [[nodiscard]] std::vector<SnapshotPtr> shown_tabs(const Frame& frame) const;
  [[nodiscard]] Query query_for(const TabSpec& spec) const;
};

// A snapshot filtered, grouped, sorted and cut into a tree. The result depends only on the arguments,
// but each level is worked out when it is first asked for.
class View {
 public:
  using Row = uint32_t;
  static constexpr Row kRoot = 0;

  struct Rows {
    Row first = 0;
    Row last = 0;  // one past the end
    [[nodiscard]] size_t size() const { return last - first; }
    [[nodiscard]] bool empty() const { return first == last; }
  };

  View(SnapshotPtr snapshot, Query query) { reset(std::move(snapshot), std::move(query)); }
  // Becomes another view, keeping its memory. For a large one, that is most of the work.
  void reset(SnapshotPtr snapshot, Query query);

  Rows children(Row row);
  // The same, but looking through a level that has nothing but [none].
  Rows shown_children(Row row);
  // Whether shown_children() is non-empty, without working them out.
  [[nodiscard]] bool has_shown_children(Row row) const;

  [[nodiscard]] const Label& label(Row row) const { return *shared_label(row); }
  // The same as label(row).key, from a table that stays in the CPU's cache.
  [[nodiscard]] uint64_t key(Row row) const {
    return nodes_[row].ref == kOtherRef ? other_label()->key
                                        : keys_[query_.levels[level(row)]][nodes_[row].ref];
  }
  [[nodiscard]] const LabelPtr& shared_label(Row row) const;
  [[nodiscard]] size_t level(Row row) const { return nodes_[row].depth - 1U; }
  [[nodiscard]] const Dimension& dimension(Row row) const {
    return spec().dimensions[query_.levels[level(row)]];
  }
  [[nodiscard]] std::span<const uint32_t> facts(Row row) const {
    return {facts_.data() + nodes_[row].begin, facts_.data() + nodes_[row].end};
  }
  Value value(Row row, size_t measure);
  // Unknown if the tab lacks the measure.
  Value value(Row row, std::string_view measure);
  const Histogram& histogram(Row row);

  [[nodiscard]] const Snapshot& snapshot() const { return *snapshot_; }
  [[nodiscard]] const TabSpec& spec() const { return *snapshot_->spec; }
  [[nodiscard]] const Query& query() const { return query_; }

 private:
  static constexpr uint32_t kOtherRef = UINT32_MAX;

  struct Node {
    uint32_t ref = 0;
    uint32_t begin = 0;  // its run of facts_
    uint32_t end = 0;
    Rows children;
    uint16_t depth = 0;
    bool grouped = false;
  };

  struct Group {
    uint64_t order;  // sorts rising
    uint32_t ref;
    uint32_t count;
  };

  // The fact's label at a level. In a family tree that is its ancestor of that generation, or 0 past its own.
  [[nodiscard]] uint32_t ref_at(uint32_t fact, size_t level) const {
    const uint32_t own = snapshot_->ref(fact, query_.levels[level]);
    if (lineages_.empty()) return own;
    return level < lineages_[own].size() ? lineages_[own][level] : 0;
  }
  void group(Row row);
  void index_labels(size_t dimension);
  void lay_out(const Node& parent);
  void sort_groups(const Node& parent, size_t dimension);
  Value measure_of(std::span<const uint32_t> facts, size_t measure, const Histogram* merged = nullptr);
  [[nodiscard]] Value combine_facts(std::span<const uint32_t> facts, size_t measure) const;
  [[nodiscard]] Value percentile_of(std::span<const uint32_t> facts, const Histogram& merged,
                                    int percent) const;
  Value count_threads(std::span<const uint32_t> facts, size_t measure);
  [[nodiscard]] Histogram merge_histograms(std::span<const uint32_t> facts) const;

  SnapshotPtr snapshot_;
  Query query_;
  std::vector<uint32_t> facts_;
  std::vector<Node> nodes_;
  std::vector<std::vector<uint64_t>> keys_;  // by dimension and ref, for the levels that have been grouped
  std::vector<std::vector<uint32_t>> lineages_;  // only in a family tree
  FlatMap<Value> cached_values_;                 // of large rows
  Row histogram_row_ = UINT32_MAX;
  Histogram histogram_;

  // Working space, kept between calls.
  std::vector<Group> groups_;
  std::vector<Group> spare_groups_;
  std::vector<uint32_t> slots_;  // by ref; all 0 between calls
  std::vector<uint32_t> spare_facts_;
  std::vector<uint32_t> thread_marks_;
  uint32_t thread_mark_ = 0;
};

// A tab of a frame by these levels, largest first. Nothing unless it was collected and has them, and has
// `sort` if that is given.
std::optional<View> view_of(const Frame& frame, std::string_view tab, const Filter& filter,
                            const std::vector<std::string>& levels, const std::string& sort = {});
// The labels of the largest row at each of those levels, or nothing.
std::vector<LabelPtr> largest_path(const Frame& frame, std::string_view tab, const Filter& filter,
                                   const std::vector<std::string>& levels, const std::string& sort = {});

// Calls visit(row, path) for the rows that a person is shown, parents first. `path` ends with the row.
// The visitor returns whether to go on into the row's children.
template <typename Visit>
void walk_shown(View& view, Visit visit) {
  std::vector<View::Rows> path{view.shown_children(View::kRoot)};
  while (!path.empty()) {
    if (path.back().empty()) {
      path.pop_back();
      if (!path.empty()) ++path.back().first;
    } else if (const View::Row row = path.back().first; visit(row, path)) {
      path.push_back(view.shown_children(row));
    } else {
      ++path.back().first;
    }
  }
}

}  // namespace kerntop
