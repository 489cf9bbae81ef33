#pragma once

#include "model/view.hpp"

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

 protected:
  [[nodiscard]] View view_of(const SnapshotPtr& tab) const {
    return {tab, preferences_.query_for(*tab->spec)};
  }

  Preferences preferences_;
};

std::unique_ptr<Writer> make_text_writer(const Preferences& preferences, bool cumulative);
std::unique_ptr<Writer> make_json_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_csv_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_folded_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_html_writer(const Preferences& preferences);
std::unique_ptr<Writer> make_prometheus_writer(const Preferences& preferences);

// The lines of follow mode.
std::string fault_text_heading();
std::string fault_text(const FaultEvent& event, size_t max_depth);
std::string fault_json(const FaultEvent& event);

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
