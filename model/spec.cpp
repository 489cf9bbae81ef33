#include "model/spec.hpp"

namespace kerntop {

std::optional<size_t> TabSpec::dimension(std::string_view dimension_id) const {
  for (size_t index = 0; index < dimensions.size(); ++index) {
    if (dimensions[index] == dimension_id) return index;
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
  std::vector<size_t> indexes;
  for (const std::string& each : ids) {
    const auto index = dimension(each);
    if (!index) return std::nullopt;
    indexes.push_back(*index);
  }
  return indexes;
}

bool TabSpec::stacked() const {
  return std::any_of(measures.begin(), measures.end(), [](const Measure& each) { return each.symbol != 0; });
}

}  // namespace kerntop
