#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace kerntop {

// How two values merge. The numbers are part of the recording format.
enum class Rule : uint8_t {
  sum,
  latest,  // across time: the newer value, and 0 for a fact that is gone
  max,
  min,
  distinct,    // across rows: the number of different threads
  percentile,  // from the merged histograms
};

// One column of numbers.
struct Measure {
  std::string id;
  std::string title;
  std::string help;
  Unit unit = Unit::count;
  Rule across_rows = Rule::sum;
  Rule across_time = Rule::sum;
  int rank = 0;     // a narrow screen drops the highest ranks first
  int percent = 0;  // for Rule::percentile
  char symbol = 0;  // its letter, if it is a part of the tab's stacked bar
  // The tabs that say more about it, the best first. Enter on a row goes there.
  std::vector<std::string> explained_by;

  [[nodiscard]] bool is_counter() const { return across_time == Rule::sum; }
};

// What a dimension's labels stand for, which decides the ids that JSON and CSV give them. The numbers are
// part of the recording format, and CSV's id columns come in their order.
enum class Kind : uint8_t {
  name,
  process,  // has a pid
  thread,   // has a pid and a tid
  path,     // has the fields `device` and `inode`
  address,  // has the field `address`
  stack,    // has the field `frames`, innermost first
};

// One way to tell facts apart. Each can be a level of the tree.
struct Dimension {
  std::string id;
  Kind kind = Kind::name;
  std::string help;
};

// The dimensions that place a fact on a task. They belong to no tab, and a tab may lack any of them.
constexpr std::string_view kProcess = "process";
constexpr std::string_view kComm = "comm";
constexpr std::string_view kCgroup = "cgroup";
constexpr std::string_view kThread = "thread";
constexpr std::string_view kContainer = "container";
constexpr std::string_view kUser = "user";

// A grouping that is no dimension: processes under their parents. It resolves to the process's dimension,
// once for each generation.
constexpr std::string_view kParent = "parent";

constexpr bool is_task_dimension(std::string_view id) {
  return id == kProcess || id == kComm || id == kCgroup || id == kThread || id == kContainer || id == kUser;
}

// How a tab is shown, beyond what its numbers mean. A recording does not store this: its reader takes it from
// its own tab of the same id, so that old recordings gain from new releases.
struct Presentation {
  // A key of top's that opens the tab and sorts it by a measure.
  struct SortKey {
    char key;
    std::string measure;
    std::optional<bool> cumulative;  // nothing leaves that as it is
  };
  // A column that names, for each row, the largest row of another tab that is about it.
  struct Lookup {
    std::string title;
    std::string tab;
    std::string level;
  };

  // The measures that hold the least and the greatest value in the histogram, which bound its percentiles.
  std::string histogram_floor;
  std::string histogram_ceiling;
  // Measures that came after the tab's first release, in order. Their CSV columns follow the ids.
  std::vector<std::string> late_measures;
  // Measures that only some runs have.
  std::vector<std::string> optional_measures;
  // Measures that can be negative.
  std::vector<std::string> signed_measures;
  // Measures that divide one whole. Where the screen has no room for them all, it names the largest.
  std::vector<std::string> parts;
  // A row that has only these to show has nothing to report, and the screen folds it away.
  std::vector<std::string> idle_measures;
  // Facts that have a label at the first of these levels are a table of their own, with one measure. They are
  // shown when the tab is grouped by one of these levels, and the other facts when it is not.
  std::vector<std::string> separate_levels;
  std::string separate_measure;
  // The levels of --format folded, if they are not the usual ones.
  std::vector<std::string> folded_levels;
  // HTML gives each label of the first of these a section, with the others as its levels.
  std::vector<std::string> report_levels;
  std::vector<SortKey> sort_keys;
  std::optional<Lookup> lookup;
  // Where to find the kind and the age of a wait that a row is still in.
  std::optional<Lookup> present_wait;
  // The measure that holds time spent waiting, if that is not the default sort.
  std::string wait_measure;
  // Its totals are large for each fact, so the live TUI keeps fewer of them.
  bool heavy_facts = false;
  // The tab that these modes collect unless they are told otherwise.
  bool default_in_background = false;
  bool default_when_folded = false;
  bool default_when_following = false;
  // It is collected only while a process is being explained, and shows only on that page.
  bool only_to_explain = false;
  // It holds facts for the findings' rules. It is collected and recorded beside any tab that looks for
  // stalls, and its rows are not shown.
  bool only_for_findings = false;
  // It tells whether threads are stalled, so the screen gives it the findings.
  bool looks_for_stalls = false;
};

// Everything that the views, the screen and the writers know about a tab.
struct TabSpec {
  std::string id;
  std::string title;
  std::string help;
  std::vector<Dimension> dimensions;
  std::vector<Measure> measures;
  std::vector<std::string> levels;
  std::string sort;
  std::string histogram;  // what the facts' histograms measure; empty if they have none
  bool streams = false;   // costly, so the TUI collects it only on demand
  bool opens_cumulative = false;
  int open_levels = 0;  // levels that the TUI unfolds at first
  Presentation presentation;

  [[nodiscard]] std::optional<size_t> dimension(std::string_view dimension_id) const;
  [[nodiscard]] std::optional<size_t> measure(std::string_view measure_id) const;
  // The measure that the tab is sorted by at first.
  [[nodiscard]] size_t main_measure() const { return measure(sort).value_or(0); }
  [[nodiscard]] std::vector<std::string> dimension_ids() const;
  // Nothing, unless the tab has them all.
  [[nodiscard]] std::optional<std::vector<size_t>> resolve(const std::vector<std::string>& ids) const;
  // The reverse of resolve().
  [[nodiscard]] std::vector<std::string> level_ids(const std::vector<size_t>& indexes) const;
  [[nodiscard]] bool is_family_tree(const std::vector<size_t>& indexes) const;
  [[nodiscard]] std::optional<size_t> wait_measure() const;
  [[nodiscard]] bool has_separate_level(const std::vector<size_t>& its_levels) const;
  // Those that belong to a table with these levels; see `separate_levels`.
  [[nodiscard]] std::vector<size_t> measures_for(const std::vector<size_t>& its_levels) const;
  [[nodiscard]] bool stacked() const;
  [[nodiscard]] bool same_columns(const TabSpec& other) const;
};

using SpecPtr = std::shared_ptr<const TabSpec>;

// A sum covers what is known, but stays unknown rather than pass for 0.
constexpr Value combine(Rule rule, Value left, Value right) {
  switch (rule) {
    case Rule::sum:
      if (left == kUnknown || right == kUnknown)
        return left != 0 && right != 0 ? std::max(left, right) : kUnknown;
      return saturating_sum(left, right);
    case Rule::latest:
      return right;
    case Rule::min:
      if (left != kUnknown && right != kUnknown) return std::min(left, right);
      return std::max(left, right);
    default:
      return std::max(left, right);
  }
}

}  // namespace kerntop
