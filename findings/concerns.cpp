#include "findings/concerns.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace kerntop {

Value RecordedConcern::number(std::string_view field) const {
  return std::clamp<Value>(label->field_or_empty<int64_t>(field), 0, INT64_MAX / 2);
}

std::vector<const RecordedConcern::Part*> RecordedConcern::in_role(std::string_view its_role) const {
  std::vector<const Part*> found;
  for (const Part& part : parts) {
    if (part.role == its_role) found.push_back(&part);
  }
  return found;
}

const RecordedConcern::Part* RecordedConcern::first(std::string_view its_role) const {
  const auto found = std::ranges::find(parts, its_role, &Part::role);
  return found != parts.end() ? &*found : nullptr;
}

std::vector<RecordedConcern> concerns_of(const Inquiry& inquiry, std::string_view type) {
  const SnapshotPtr tab = inquiry.tab(tabs::kResources);
  if (!tab || tab->size() == 0) return {};
  const auto levels = tab->spec->resolve({"concern", "role", "detail", "process", "cgroup", "container"});
  const auto amount = tab->spec->measure("amount");
  if (!levels || !amount) return {};
  const auto label = [&](size_t fact, size_t level) -> const LabelPtr& {
    return tab->label(fact, (*levels)[level]);
  };
  const auto name = [&](size_t fact, size_t level) {
    return is_named(*label(fact, level)) ? label(fact, level)->name : "";
  };
  // In frames that were merged, what has gone has an amount of 0.
  const auto is_current = [&](size_t fact) { return tab->values_of(fact)[*amount] > 0; };

  std::vector<RecordedConcern> concerns;
  FlatMap<size_t> places;
  for (const uint32_t fact : inquiry.filter.select(*tab)) {
    if (!is_current(fact) || label(fact, 0)->text("type") != type) continue;
    const auto [place, is_new] = places.insert(label(fact, 0)->key);
    if (!is_new) continue;
    *place = concerns.size();
    concerns.push_back({label(fact, 0)});
  }
  for (size_t fact = 0; fact < tab->size(); ++fact) {
    const size_t* place = places.find(label(fact, 0)->key);
    if (place == nullptr || !is_current(fact) || name(fact, 1).empty()) continue;
    const Party party{CulpritType::process, label(fact, 3)->name, label(fact, 3)->pid, name(fact, 4),
                      name(fact, 5)};
    concerns[*place].parts.push_back({name(fact, 1), party, tab->values_of(fact)[*amount], name(fact, 2)});
  }
  for (RecordedConcern& concern : concerns)
    std::ranges::stable_sort(concern.parts, std::greater(), &RecordedConcern::Part::amount);
  return concerns;
}

std::string exact_words(Value value, Unit unit) {
  if (unit != Unit::count || value < 0) return format_value(unit, value);
  std::string digits = std::to_string(value);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string rate_words(Value per_hour, Unit unit) {
  const Value least = unit == Unit::bytes ? 100 << 10 : 5;
  if (per_hour / 3600 >= least) return exact_words(per_hour / 3600, unit) + " a second";
  if (per_hour / 60 >= least) return exact_words(per_hour / 60, unit) + " a minute";
  return exact_words(per_hour, unit) + " an hour";
}

std::string some_words(const std::vector<const RecordedConcern::Part*>& parts) {
  if (parts.empty()) return {};
  const Party& first = parts[0]->party;
  const bool alone = std::ranges::all_of(parts, [&](const auto* part) { return part->party == first; });
  return first.words() + (alone ? "" : " and others");
}

std::string function_words(const RecordedConcern& concern) {
  const std::string& function = concern.text("function");
  const std::vector<std::string>& callers = concern.label->texts("callers");
  if (function.empty() || callers.empty()) return function;
  return function + ", called from " + join(callers, " < ");
}

std::string capitalized(std::string text) {
  if (!text.empty()) text.replace(0, 1, upper(text.substr(0, 1)));
  return text;
}

}  // namespace kerntop
