#include "model/spec.hpp"

namespace kerntop {

std::optional<size_t> TabSpec::dimension(std::string_view dimension_id) const {
  for (size_t index = 0; index < dimensions.size(); ++index) {
    if (dimensions[index].id == dimension_id) return index;
  }
  return std::nullopt;
}

std::optional<size_t> TabSpec::measure(std::string_view measure_id) const {
  for (size_t index = 0; index < measures.size(); ++index) {
    if (measures[index].id == measure_id) return index;
  }
  return std::nullopt;
}

std::optional<std::vector<size_t>> TabSpec::resolve(const std::vector<std::string>& ids) const {
  // Deeper descendants are listed side by side at the last level.
  constexpr size_t kGenerations = 24;
  if (const auto process = dimension(kProcess); process && ids.size() == 1 && ids[0] == kParent)
    return std::vector<size_t>(kGenerations, *process);
  std::vector<size_t> indexes;
  for (const std::string& each : ids) {
    const auto index = dimension(each);
    if (!index) return std::nullopt;
    indexes.push_back(*index);
  }
  return indexes;
}

bool TabSpec::is_family_tree(const std::vector<size_t>& indexes) const {
  return indexes.size() > dimensions.size() && indexes == resolve({std::string(kParent)});
}

std::vector<std::string> TabSpec::level_ids(const std::vector<size_t>& indexes) const {
  if (is_family_tree(indexes)) return {std::string(kParent)};
  std::vector<std::string> ids;
  ids.reserve(indexes.size());
  for (const size_t index : indexes) ids.push_back(dimensions[index].id);
  return ids;
}

std::optional<size_t> TabSpec::wait_measure() const {
  if (!presentation.wait_measure.empty()) return measure(presentation.wait_measure);
  return measures[main_measure()].unit == Unit::nanoseconds ? std::optional(main_measure()) : std::nullopt;
}

std::vector<std::string> TabSpec::dimension_ids() const {
  std::vector<std::string> ids;
  ids.reserve(dimensions.size());
  for (const Dimension& each : dimensions) ids.push_back(each.id);
  return ids;
}

bool TabSpec::same_columns(const TabSpec& other) const {
  const auto same_id = [](const auto& left, const auto& right) { return left.id == right.id; };
  return histogram.empty() == other.histogram.empty() &&
         std::equal(dimensions.begin(), dimensions.end(), other.dimensions.begin(), other.dimensions.end(),
                    same_id) &&
         std::equal(measures.begin(), measures.end(), other.measures.begin(), other.measures.end(), same_id);
}

bool TabSpec::has_separate_level(const std::vector<size_t>& its_levels) const {
  return std::ranges::any_of(its_levels, [&](size_t level) {
    return std::ranges::count(presentation.separate_levels, dimensions[level].id) != 0;
  });
}

std::vector<size_t> TabSpec::measures_for(const std::vector<size_t>& its_levels) const {
  const bool is_separate = has_separate_level(its_levels);
  std::vector<size_t> found;
  for (size_t index = 0; index < measures.size(); ++index) {
    if ((measures[index].id == presentation.separate_measure) == is_separate) found.push_back(index);
  }
  return found;
}

bool TabSpec::stacked() const {
  return std::any_of(measures.begin(), measures.end(), [](const Measure& each) { return each.symbol != 0; });
}

}  // namespace kerntop
