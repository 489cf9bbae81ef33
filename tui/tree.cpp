#include "tui/tree.hpp"

namespace kerntop {

void Tree::show(SnapshotPtr snapshot, Query query) {
  if (view_) {
    view_->reset(std::move(snapshot), std::move(query));
  } else {
    view_.emplace(std::move(snapshot), std::move(query));
  }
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
  for (size_t step = entry; step != kTop; step = entries_[step].parent)
    keys.push_back(view_->key(entries_[step].row));
  uint64_t hash = 0;
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) hash = mix(hash, *key);
  return hash;
}

void Tree::flatten() {
  entries_.clear();
  View& view = *view_;
  std::vector<std::pair<uint32_t, uint64_t>> ancestors{{kTop, 0}};
  walk_shown(view, [&](View::Row row, const std::vector<View::Rows>& path) {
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
  });
  // A row that is missing from one frame gets the selection back when it returns.
  selected_ = entries_.empty() ? 0 : std::min(selected_, entries_.size() - 1);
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
