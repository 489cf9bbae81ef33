#pragma once

#include <functional>

#include "cli/options.hpp"

namespace kerntop {

// What --tabs takes for every tab, and what --explain is given if it has no value.
constexpr std::string_view kAllTabs = "all";
constexpr std::string_view kWholeMachine = "[machine]";

// One option. The parser, --help and the completions are all made from these.
struct OptionSpec {
  // What a shell offers for its value.
  enum class Completes { nothing, choice, list_of_choices, file, folder, pids, user };

  const char* names;  // such as "-t,--tabs"
  const char* value;  // such as "LIST"; empty for a flag
  std::string help;
  // Throws UsageError. A flag is given no text.
  std::function<void(Options&, const std::string&)> set;
  Completes completes = Completes::nothing;
  std::vector<std::string> choices;

  [[nodiscard]] std::string long_name() const;
};

struct OptionGroup {
  const char* title;
  std::vector<OptionSpec> options;
};

const std::vector<OptionGroup>& option_table();

// Parses "500M" or "500Mi": K, M, G or T, by 1024. Throws UsageError.
int64_t parse_size(const std::string& text);

// Adds those of the items that the list lacks.
template <typename Item>
void add_distinct(std::vector<Item>& list, const std::vector<Item>& items) {
  for (const Item& item : items) {
    if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
  }
}

}  // namespace kerntop
