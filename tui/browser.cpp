#include "tui/browser.hpp"

#include "base/units.hpp"
#include "tui/evidence.hpp"

namespace kerntop {

Browser::Browser(Feed& feed, const TuiSettings& settings)
    : feed_(feed),
      base_(settings.preferences.filter),
      max_depth_(settings.preferences.max_depth),
      frames_(feed) {
  size_t first = 0;
  for (const SpecPtr& spec : feed.specs()) {
    // Those come last, so the others keep their numbers.
    if (spec->presentation.only_for_findings) continue;
    if (spec->id == settings.first_tab) first = tabs_.size();
    Preferences preferences = settings.preferences;
    // The separate table is whole from the first frame, while the other starts empty.
    if (preferences.group_by.empty() && spec->resolve(spec->presentation.separate_levels))
      preferences.group_by = spec->presentation.separate_levels;
    const Query query = preferences.query_for(*spec);
    Tab& added = tabs_.emplace_back();
    added.spec = spec;
    added.levels = query.levels;
    added.sort = query.sort;
    added.total_is_counter = spec->measures[spec->main_measure()].is_counter();
    added.cumulative = preferences.cumulative || (spec->opens_cumulative && !settings.from_start &&
                                                  !spec->has_separate_level(query.levels));
    added.tree.reset(spec->is_family_tree(added.levels) ? static_cast<int>(added.levels.size())
                                                        : spec->open_levels);
  }
  if (settings.from_start) held_ = feed.begin();
  open_tab(first);
}

Filter Browser::filter() const {
  Filter both = typed_;
  both.comm = base_.comm;
  both.cgroup = base_.cgroup;
  both.container = base_.container;
  if (typed_.user.empty()) both.user = base_.user;
  if (typed_.pids.empty()) {
    both.pids = base_.pids;
  } else if (!base_.pids.empty()) {
    std::replace_if(
        both.pids.begin(), both.pids.end(),
        [&](int32_t pid) { return std::count(base_.pids.begin(), base_.pids.end(), pid) == 0; }, -1);
  }
  return both;
}

std::optional<size_t> Browser::position() const {
  if (feed_.begin() == feed_.end()) return std::nullopt;
  return std::clamp(held_.value_or(SIZE_MAX), feed_.begin(), feed_.end() - 1);
}

void Browser::refresh() {
  // Frames are taken only here, so that none arrives in the middle of a key or a drawing.
  if (!std::exchange(has_news_, false) && !stale_) return;
  Tab& shown = tab();
  FramePtr next = position() ? frames_.at(held_.value_or(*position())) : nullptr;
  if (shown.cumulative) next = frames_.totals(!held_);
  if (!shown.cumulative && !held_) frames_.drop_live_totals();
  if (std::exchange(frame_, next) != next) {
    report_.reset();
    stale_ = true;
  }
  if (!std::exchange(stale_, false)) return;
  const SnapshotPtr snapshot = frame_ ? frame_->tab(shown.spec->id) : nullptr;
  if (snapshot) {
    shown.tree.show(snapshot->spec->same_columns(*shown.spec) ? snapshot : recast(*snapshot, shown.spec),
                    {filter(), shown.levels, shown.sort, shown.descending, 0});
  } else {
    shown.tree.clear();
  }
}

Tree& Browser::tree() {
  refresh();
  return tab().tree;
}

const FramePtr& Browser::frame() {
  refresh();
  return frame_;
}

const Report& Browser::report() {
  refresh();
  const std::optional<size_t> index = frames_.index();
  const bool is_interval = frame_ && index && !tab().cumulative;
  // After a jump, the rules lack the frames before this one until those have been unpacked.
  const bool follows_on = reported_ && index >= reported_ && (!held_ || index <= *reported_ + 1);
  if (is_interval && !follows_on) {
    findings_ = Findings();
    past_ = frames_.past_before(*index);
  }
  if (past_.result() != nullptr) {
    findings_ = Findings(*std::exchange(past_, {}).result());
    report_.reset();
  }
  reported_ = is_interval ? index : std::nullopt;
  if (!report_)
    report_ = is_interval ? findings_.next(*frame_, filter())
              : frame_    ? report_on(*frame_, filter())
                          : Report();
  return *report_;
}

const std::vector<Event>& Browser::recent_events() {
  return frames_.events_up_to(shown_position().value_or(0));
}

std::optional<size_t> Browser::shown_position() {
  refresh();
  return frames_.index();
}

void Browser::take_news() {
  feed_.update();
  has_news_ = true;
}

void Browser::open_tab(size_t index) {
  if (index >= tabs_.size()) return;
  tab().tree.clear();
  current_ = index;
  if (!tab().stopped) feed_.set_collecting(index, true);
  invalidate();
}

void Browser::toggle_collecting() {
  tab().stopped = feed_.collecting(current_);
  feed_.set_collecting(current_, !tab().stopped);
}

void Browser::sort_by(size_t column) {
  Tab& shown = tab();
  shown.descending = shown.sort == column ? !shown.descending : column < Query::kByPid;
  shown.sort = column;
  invalidate();
}

void Browser::step_sort(int step) {
  // The name comes first, then the measures.
  const auto columns = static_cast<int>(tab().spec->measures.size()) + 1;
  const int now = tab().sort >= Query::kByPid ? 0 : static_cast<int>(tab().sort) + 1;
  const int next = (now + step + columns) % columns;
  sort_by(next == 0 ? Query::kByName : static_cast<size_t>(next - 1));
}

bool Browser::sort_by_key(char key) {
  for (size_t offset = 0; offset < tabs_.size(); ++offset) {
    const size_t index = (current_ + offset) % tabs_.size();
    for (const Presentation::SortKey& claim : tabs_[index].spec->presentation.sort_keys) {
      const auto measure = tabs_[index].spec->measure(claim.measure);
      if (claim.key != key || !measure) continue;
      open_tab(index);
      leave_separate_table();
      tab().sort = *measure;
      tab().descending = true;
      tab().cumulative = claim.cumulative.value_or(tab().cumulative);
      return true;
    }
  }
  return false;
}

void Browser::group_by(std::vector<size_t> levels) {
  Tab& shown = tab();
  const bool separate = shown.spec->has_separate_level(levels);
  if (separate != shown.spec->has_separate_level(shown.levels)) {
    shown.sort = separate ? shown.spec->measure(shown.spec->presentation.separate_measure).value()
                          : shown.spec->main_measure();
    shown.cumulative = !separate && shown.spec->opens_cumulative && !held_;
  }
  shown.levels = std::move(levels);
  if (shown.spec->is_family_tree(shown.levels)) {
    shown.tree.reset(static_cast<int>(shown.levels.size()));
    return invalidate();
  }
  shown.tree.reset(shown.levels == shown.spec->resolve(shown.spec->levels) ? shown.spec->open_levels : 0);
  invalidate();
}

void Browser::leave_separate_table() {
  const TabSpec& spec = *tab().spec;
  if (spec.has_separate_level(tab().levels)) group_by(spec.resolve(spec.levels).value());
}

void Browser::set_typed_filter(Filter filter) {
  typed_ = std::move(filter);
  if (!typed_.focus && typed_.pids.empty()) trail_.clear();
  report_.reset();
  findings_ = Findings(findings_.past());
  invalidate();
}

bool Browser::follow(const Lead& lead) {
  const auto target = std::ranges::find_if(tabs_, [&](const Tab& each) { return each.spec->id == lead.tab; });
  if (target == tabs_.end()) return false;
  const bool cumulative = tab().cumulative || (target->spec->opens_cumulative && !held_);
  std::vector<std::pair<size_t, Filter>> trail = trail_;
  trail.emplace_back(current_, typed_);
  set_typed_filter(lead.filter);
  trail_ = std::move(trail);
  open_tab(static_cast<size_t>(target - tabs_.begin()));
  leave_separate_table();
  target->cumulative = cumulative;
  target->sort = target->spec->wait_measure().value_or(target->spec->main_measure());
  target->descending = true;
  return true;
}

bool Browser::explain_selection() {
  const std::optional<View::Row> row = tree().selected_row();
  if (!row) return false;
  const Lead lead = lead_from(*frame_, *tree().view(), *row, typed_);
  tree().pin();
  return follow(lead);
}

bool Browser::go_back() {
  if (trail_.empty()) return false;
  std::vector<std::pair<size_t, Filter>> trail = trail_;
  open_tab(trail.back().first);
  set_typed_filter(trail.back().second);
  trail.pop_back();
  trail_ = std::move(trail);
  return true;
}

void Browser::toggle_hold() {
  if (held_ && feed_.live()) return follow_latest();
  held_ = shown_position();
}

void Browser::seek(size_t index) {
  if (!position()) return;
  held_ = std::clamp(index, feed_.begin(), feed_.end() - 1);
  // Totals are those of the whole capture, so they would not move.
  for (Tab& each : tabs_) {
    if (std::exchange(each.cumulative, false)) each.cumulative_when_live = feed_.live();
  }
  invalidate();
}

void Browser::step(ptrdiff_t frames) {
  if (const auto index = position())
    seek(static_cast<size_t>(std::max<ptrdiff_t>(static_cast<ptrdiff_t>(*index) + frames, 0)));
}

void Browser::follow_latest() {
  for (Tab& each : tabs_) {
    if (std::exchange(each.cumulative_when_live, false)) each.cumulative = true;
  }
  held_.reset();
  invalidate();
}

double Browser::level_at(size_t index) const {
  const FrameSummary& summary = feed_.summary(index);
  if (current_ >= summary.totals.size() || summary.totals[current_] == kUnknown) return -1;
  const auto total = static_cast<double>(summary.totals[current_]);
  // The last frame of a run may be too short for its rate to mean much.
  const auto interval = static_cast<double>(std::max(summary.interval_ns, 100 * kMillisecond));
  return tabs_[current_].total_is_counter ? total * kSecond / interval : total;
}

void Browser::seek_peak(size_t begin, size_t end) {
  size_t peak = begin;
  for (size_t index = begin; index < end; ++index) {
    if (level_at(index) > level_at(peak)) peak = index;
  }
  seek(peak);
}

}  // namespace kerntop
