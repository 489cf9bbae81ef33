#include "tui/tree.hpp"
#include "model/quiet.hpp"

namespace kerntop {
namespace {

constexpr uint64_t kIdleLine = 1;  // its identity

bool has_any_command(const Snapshot& snapshot) {
  const auto process = snapshot.spec->dimension(kProcess);
  return process && std::ranges::any_of(snapshot.labels[*process], [](const LabelPtr& label) {
           return label->field<std::string>("command") != nullptr;
         });
}

}  // namespace

void Tree::show(SnapshotPtr snapshot, Query query) {
  if (!view_ || &view_->snapshot() != snapshot.get()) has_commands_ = has_any_command(*snapshot);
  if (view_) {
    view_->reset(std::move(snapshot), std::move(query));
  } else {
    view_.emplace(std::move(snapshot), std::move(query));
  }
  note_telling_measures();
  flatten();
}

void Tree::clear() {
  view_.reset();
  entries_.clear();
}

void Tree::reset(int open_levels) {
  open_levels_ = open_levels;
  folds_.clear();
  selection_.reset();
  selected_ = top_ = 0;
}

uint64_t Tree::identity(size_t entry) const {
  std::vector<uint64_t> keys;
  if (entries_[entry].row == View::kRoot) return kIdleLine;
  for (size_t step = entry; step != kTop; step = entries_[step].parent)
    keys.push_back(view_->key(entries_[step].row));
  uint64_t hash = 0;
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) hash = mix(hash, *key);
  return hash;
}

std::vector<bool> Tree::find_idle_rows() {
  View& view = *view_;
  const View::Rows top = view.shown_children(View::kRoot);
  std::vector<bool> idle(top.last);
  // The screen keeps a few rows even when all are quiet, so that it is seen to be alive.
  constexpr size_t kLeastShown = 3;
  idle_rows_ = 0;
  for (View::Row row = top.first; row < top.last; ++row) {
    idle[row] = is_quiet(view, row);
    idle_rows_ += idle[row] ? 1 : 0;
  }
  if (idle_rows_ == top.size()) {
    for (View::Row row = top.first; row < std::min<size_t>(top.last, top.first + kLeastShown);
         ++row, --idle_rows_)
      idle[row] = false;
  }
  if (idle_rows_ < 2) {
    idle_rows_ = 0;
    idle.assign(top.last, false);
  }
  return idle;
}

void Tree::note_telling_measures() {
  const TabSpec& spec = view_->spec();
  told_.resize(spec.measures.size());
  for (const std::string& id : spec.presentation.parts) {
    const auto measure = spec.measure(id);
    if (measure && !told_[*measure]) told_[*measure] = view_->value(View::kRoot, *measure) >= kMillisecond;
  }
}

void Tree::flatten() {
  entries_.clear();
  if (!selection_) selected_ = 0;
  View& view = *view_;
  const std::vector<bool> idle = find_idle_rows();
  bool among_idle = false;
  std::vector<std::pair<uint32_t, uint64_t>> ancestors{{kTop, 0}};
  const auto visit = [&](View::Row row, const std::vector<View::Rows>& path) {
    if (path.size() == 1 && idle[row] != among_idle) return false;
    ancestors.resize(path.size());
    const auto index = static_cast<uint32_t>(entries_.size());
    const uint64_t id = mix(ancestors.back().second, view.key(row));
    const bool* chosen = folds_.find(id);
    const bool open = (chosen != nullptr ? *chosen : static_cast<int>(path.size()) <= open_levels_) &&
                      view.has_shown_children(row);
    entries_.push_back({row, ancestors.back().first, open, path.back().size() == 1});
    if (id == selection_) selected_ = index;
    if (open) ancestors.emplace_back(index, id);
    return open;
  };
  walk_shown(view, visit);
  if (idle_rows_ > 0) {
    const bool* chosen = folds_.find(kIdleLine);
    among_idle = chosen != nullptr && *chosen;
    if (selection_ == kIdleLine) selected_ = entries_.size();
    entries_.push_back({View::kRoot, kTop, among_idle, false});
    if (among_idle) walk_shown(view, visit);
  }
  // A row that is missing from one frame gets the selection back when it returns.
  selected_ = entries_.empty() ? 0 : std::min(selected_, entries_.size() - 1);
}

std::optional<View::Row> Tree::selected_row() const {
  if (entries_.empty() || entries_[selected_].row == View::kRoot) return std::nullopt;
  return entries_[selected_].row;
}

void Tree::select(size_t entry) {
  if (entry >= entries_.size()) return;
  selected_ = entry;
  selection_ = identity(entry);
}

void Tree::move(ptrdiff_t lines) {
  const auto last = static_cast<ptrdiff_t>(entries_.size()) - 1;
  if (last >= 0)
    select(static_cast<size_t>(std::clamp<ptrdiff_t>(static_cast<ptrdiff_t>(selected_) + lines, 0, last)));
}

void Tree::set_open(bool open) {
  if (entries_.empty()) return;
  pin();
  folds_[identity(selected_)] = open;
  flatten();
}

void Tree::fold_or_ascend() {
  if (entries_.empty()) return;
  if (entries_[selected_].open) return set_open(false);
  select(entries_[selected_].parent);
}

void Tree::toggle_all() {
  constexpr int kAll = 64;
  if (entries_.empty()) return;
  open_levels_ = open_levels_ == kAll ? 0 : kAll;
  while (open_levels_ == 0 && entries_[selected_].parent != kTop) select(entries_[selected_].parent);
  folds_.clear();
  flatten();
}

size_t Tree::scroll_into(size_t height) {
  if (height == 0) return selected_;
  top_ = std::clamp(top_, selected_ - std::min(selected_, height - 1), selected_);
  return top_ = std::min(top_, entries_.size() - std::min(entries_.size(), height));
}

}  // namespace kerntop
