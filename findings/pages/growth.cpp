#include <fmt/core.h>

#include "findings/concerns.hpp"
#include "findings/pages.hpp"

namespace kerntop {

// The function that first touches a page is often not the one that leaks it.
std::vector<Section> pages::growth(const Inquiry& inquiry) {
  std::vector<RecordedConcern> concerns = concerns_of(inquiry, concern_type::kGrowth);
  // A recording that was not made to explain this process may still have it as a leak.
  for (RecordedConcern& leak : concerns_of(inquiry, concern_type::kLeak)) {
    if (leak.text("form") == held_as::kHeap && leak.first(role::kUser) != nullptr)
      concerns.push_back(std::move(leak));
  }
  if (concerns.empty()) return {};
  const RecordedConcern& grown = concerns[0];
  Section section{
      "Memory",
      {fmt::format("Its heap grew by {} in {}, to {}.", format_value(Unit::bytes, grown.number("gained")),
                   format_age(grown.number("span_ns")), format_value(Unit::bytes, grown.number("bytes")))}};
  if (const std::string function = function_words(grown); !function.empty())
    section.lines.push_back(
        fmt::format("The new memory is first touched by {} ({}% of the sampled page faults).", function,
                    grown.number("function_percent")));
  return {std::move(section)};
}

}  // namespace kerntop
