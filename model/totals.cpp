#include "model/totals.hpp"

namespace kerntop {
namespace {

std::vector<Field> add_machine(const std::vector<Field>& sums, std::vector<Field> latest) {
  for (Field& field : latest) {
    auto* time = std::get_if<int64_t>(&field.value);
    const auto* earlier = find_field<int64_t>(sums, field.name);
    if (time != nullptr && earlier != nullptr && field.name.ends_with("_ns"))
      *time = saturating_sum(*earlier, *time);
  }
  return latest;
}

}  // namespace

void Totals::add(const Frame& frame) {
  sum_.time_ns = frame.time_ns;
  sum_.tick = frame.tick;
  sum_.host = frame.host;
  sum_.interval_ns = saturating_sum(sum_.interval_ns, frame.interval_ns);
  sum_.cost_ns = combine(Rule::sum, sum_.cost_ns, frame.cost_ns);
  sum_.machine = add_machine(sum_.machine, frame.machine);
  for (const SnapshotPtr& tab : frame.tabs) {
    const TabSpec& spec = *tab->spec;
    auto builder = std::find_if(tabs_.begin(), tabs_.end(),
                                [&](const SnapshotBuilder& each) { return each.peek().spec->id == spec.id; });
    if (builder == tabs_.end()) {
      builder = tabs_.emplace(tabs_.end(), tab->spec);
      if (size_ == Size::small && spec.presentation.heavy_facts) builder->divide_room_by(5);
    }
    const SpecPtr& first = builder->peek().spec;
    if (first->same_columns(spec)) {
      builder->absorb(*tab);
    } else {
      builder->absorb(*recast(*tab, first));
    }
  }
  if (size_ == Size::small) level_off();
}

// Where tasks keep coming and going, each tab would go on collecting its own 10,000 of them for hours.
void Totals::level_off() {
  const auto is_overrun = [](const SnapshotBuilder& tab) {
    return tab.has_folded_exited() && !tab.peek().spec->presentation.heavy_facts;
  };
  if (is_level_ || std::ranges::none_of(tabs_, is_overrun)) return;
  is_level_ = true;
  for (SnapshotBuilder& tab : tabs_) tab.divide_room_by(5);
}

FramePtr Totals::frame() const {
  auto result = std::make_shared<Frame>(peek());
  for (SnapshotPtr& tab : result->tabs) tab = std::make_shared<const Snapshot>(*tab);
  return result;
}

Frame Totals::peek() const {
  Frame result = sum_;
  for (const SnapshotBuilder& tab : tabs_) result.tabs.emplace_back(SnapshotPtr(), &tab.peek());
  return result;
}

}  // namespace kerntop
