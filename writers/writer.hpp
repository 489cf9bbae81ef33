#pragma once

#include "findings/findings.hpp"

namespace kerntop {

// One batch format.
class Writer {
 public:
  enum class Takes {
    any,        // each frame, as an interval or as totals so far
    intervals,  // each frame as an interval, since it keeps totals itself
    whole_run,  // only the totals, at the end
  };

  explicit Writer(Preferences preferences) : preferences_(std::move(preferences)) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  [[nodiscard]] virtual Takes takes() const { return Takes::any; }
  virtual std::string render(const Frame& frame) = 0;
  // What each file begins with. It is asked for only after a frame has been rendered.
  [[nodiscard]] virtual std::string preamble() const { return {}; }
  // What follows the last frame.
  virtual std::string postscript() { return {}; }

 protected:
  [[nodiscard]] View view_of(const SnapshotPtr& tab) const {
    return {tab, preferences_.query_for(*tab->spec)};
  }
  // For a format that has a column for each level, where a tree of any depth becomes its processes.
  [[nodiscard]] Query flat_query(const TabSpec& spec) const {
    Query query = preferences_.query_for(spec);
    if (spec.is_family_tree(query.levels)) query.levels.resize(1);
    return query;
  }
  // The tabs to print. The findings come from all that the frame has.
  [[nodiscard]] std::vector<SnapshotPtr> shown_tabs(const Frame& frame) const {
    return preferences_.shown_tabs(frame);
  }
  // Call it once for each frame.
  Report report_on(const Frame& frame) { return findings_.next(frame, preferences_.filter); }

  Preferences preferences_;

 private:
  Findings findings_;
};

std::unique_ptr<Writer> make_text_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_json_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_csv_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_folded_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_html_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_prometheus_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_incidents_writer(const Preferences& preferences);

// What the rest of the program needs to know of a format.
struct Format {
  const char* name;
  std::unique_ptr<Writer> (*make)(const Preferences& preferences);
  size_t default_rows = 0;
  bool follows = false;  // --follow has it too
  bool shows_commands = false;
  bool holds_one_tab = false;
  bool tells_health = true;  // it has a place to say that a tab's numbers are incomplete
  bool replaces_file = false;
};

// The choices of --format, the default first.
const std::vector<Format>& formats();
// It must be one of those.
const Format& format_named(std::string_view name);
// The page of --explain, about the pids in the filter, or else about the machine.
const Format& explanation_format();

// Calls visit(rows) for each row without children, with the rows from the top level down to it.
template <typename Visit>
void for_each_leaf(View& view, Visit visit) {
  std::vector<View::Row> path;
  std::vector<View::Rows> ahead{view.children(View::kRoot)};
  while (!ahead.empty()) {
    if (ahead.back().empty()) {
      ahead.pop_back();
      continue;
    }
    path.resize(ahead.size());
    path.back() = ahead.back().first++;
    ahead.push_back(view.children(path.back()));
    if (ahead.back().empty()) visit(path);
  }
}

}  // namespace kerntop
