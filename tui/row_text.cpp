#include "tui/row_text.hpp"

namespace kerntop {
namespace {

using Functions = std::vector<std::string>;

// The first frames at which a stack parts from the siblings of its name.
std::string distinguishing_frames(View& view, View::Row row, View::Row parent) {
  constexpr size_t kMostSiblings = 2000;
  constexpr size_t kMostShown = 2;
  const auto* own = view.label(row).field<Functions>("frames");
  const View::Rows siblings = view.shown_children(parent);
  if (own == nullptr || siblings.size() > kMostSiblings) return {};
  std::vector<size_t> depths;
  for (View::Row other = siblings.first; other < siblings.last; ++other) {
    const auto* theirs = view.label(other).field<Functions>("frames");
    if (other == row || theirs == nullptr || view.label(other).name != view.label(row).name) continue;
    const auto parting = std::mismatch(own->begin(), own->end(), theirs->begin(), theirs->end()).first;
    if (parting != own->end()) depths.push_back(static_cast<size_t>(parting - own->begin()));
  }
  std::sort(depths.begin(), depths.end());
  depths.erase(std::unique(depths.begin(), depths.end()), depths.end());
  std::string text;
  for (const size_t depth : std::span(depths).last(std::min(depths.size(), kMostShown)))
    text += " < " + (*own)[depth];
  return text;
}

std::string place_of_use(const View& view, View::Row row) {
  const std::vector<Dimension>& dimensions = view.spec().dimensions;
  for (size_t dimension = 0; dimension < dimensions.size(); ++dimension) {
    const LabelPtr stack =
        dimensions[dimension].kind == Kind::stack ? of_largest_fact(view, row, dimension) : nullptr;
    if (stack && is_named(*stack)) return stack->name;
  }
  return {};
}

// Whether the row is a culprit or an owner, or stands below one with no victim in between.
bool is_about_a_culprit(const View& view, View::Row row) {
  for (size_t level = view.level(row) + 1; level-- > 0;) {
    const Dimension& dimension = view.spec().dimensions[view.query().levels[level]];
    if (is_task_dimension(dimension.id)) return false;
    if (dimension.kind == Kind::process || dimension.kind == Kind::thread) return true;
  }
  return false;
}

// The filter for other tabs' facts about the row.
Filter about(const View& view, View::Row row) {
  Filter filter = view.query().filter;
  filter.search.clear();
  filter.focus = {view.dimension(row).id, view.shared_label(row)};
  return filter;
}

}  // namespace

LabelPtr shared_by_all(const View& view, View::Row row, std::string_view dimension) {
  const auto index = view.spec().dimension(dimension);
  if (!index) return nullptr;
  const auto facts = view.facts(row);
  const uint32_t ref = view.snapshot().ref(facts[0], *index);
  const bool shared = std::all_of(facts.begin(), facts.end(),
                                  [&](uint32_t fact) { return view.snapshot().ref(fact, *index) == ref; });
  return shared && ref != 0 ? view.snapshot().labels[*index][ref] : nullptr;
}

LabelPtr of_largest_fact(const View& view, View::Row row, size_t dimension) {
  const Snapshot& snapshot = view.snapshot();
  const size_t measure = view.spec().main_measure();
  const auto facts = view.facts(row);
  const auto largest = std::max_element(facts.begin(), facts.end(), [&](uint32_t left, uint32_t right) {
    return snapshot.values_of(left)[measure] < snapshot.values_of(right)[measure];
  });
  return largest != facts.end() ? snapshot.label(*largest, dimension) : nullptr;
}

std::string identity_of(const View& view, View::Row row, std::string_view dimension) {
  if (is_about_a_culprit(view, row)) return view.label(row).text(dimension);
  const LabelPtr label = shared_by_all(view, row, dimension);
  return label && is_named(*label) ? label->name : "";
}

std::string command_of(const View& view, View::Row row) {
  const bool has_own = view.dimension(row).kind == Kind::process || is_about_a_culprit(view, row);
  const LabelPtr process = has_own ? view.shared_label(row) : shared_by_all(view, row, kProcess);
  return process ? process->text("command") : "";
}

std::string row_name(View& view, View::Row row, View::Row parent, size_t max_depth) {
  const Label& label = view.label(row);
  std::string name = caption(label, max_depth);
  if (view.dimension(row).kind == Kind::stack) return name + distinguishing_frames(view, row, parent);
  const auto* address = label.field<std::string>("address");
  if (address == nullptr || *address != label.name) return name;
  const std::string place = place_of_use(view, row);
  return place.empty() ? name : "in " + place + ": " + name;
}

std::optional<size_t> largest_part(View& view, View::Row row) {
  std::optional<size_t> largest;
  for (const std::string& id : view.spec().presentation.parts) {
    const auto part = view.spec().measure(id);
    if (part && view.value(row, *part) > (largest ? view.value(row, *largest) : 0)) largest = part;
  }
  return largest;
}

std::optional<PresentWait> present_wait(const Frame& frame, View& view, View::Row row) {
  const auto& lookup = view.spec().presentation.present_wait;
  const Value stall_ns = std::min(view.value(row, view.spec().main_measure()), view.snapshot().interval_ns);
  if (!lookup || stall_ns <= 0) return std::nullopt;
  std::optional<View> waits = view_of(frame, lookup->tab, about(view, row), {lookup->level});
  if (!waits || waits->children(View::kRoot).empty()) return std::nullopt;
  const View::Row oldest = waits->children(View::kRoot).first;
  const Value age_ns = waits->value(oldest, waits->query().sort);
  if (age_ns < stall_ns / 2) return std::nullopt;
  return PresentWait{is_named(waits->label(oldest)) ? waits->label(oldest).name : "blocked", age_ns};
}

std::vector<Answer> look_up(const Frame& frame, const View& view, View::Row row, size_t most) {
  const auto& lookup = view.spec().presentation.lookup;
  if (!lookup) return {};
  std::optional<View> answers = view_of(frame, lookup->tab, about(view, row), {lookup->level});
  if (!answers) return {};
  const auto value = [&](View::Row each) {
    return static_cast<double>(answers->value(each, answers->query().sort));
  };
  std::vector<Answer> found;
  for (View::Rows rows = answers->children(View::kRoot);
       !rows.empty() && found.size() < most && value(rows.first) > 0; ++rows.first)
    found.push_back({answers->shared_label(rows.first),
                     value(rows.first) / std::max(value(View::kRoot), value(rows.first))});
  return found;
}

}  // namespace kerntop
