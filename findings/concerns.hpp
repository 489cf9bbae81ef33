#pragma once

#include "findings/inquiry.hpp"
#include "model/concerns.hpp"

namespace kerntop {

// A concern of the `resources` tab, as its facts give it back.
struct RecordedConcern {
  struct Part {
    std::string role;
    Party party;
    Value amount = 0;
    std::string detail;
  };

  LabelPtr label;
  std::vector<Part> parts;  // the largest first

  [[nodiscard]] const std::string& subject() const { return label->name; }
  [[nodiscard]] const std::string& text(std::string_view field) const { return label->text(field); }
  [[nodiscard]] bool has(std::string_view field) const { return label->field<int64_t>(field) != nullptr; }
  // 0 if it is missing. Even from a damaged file, it is small enough to be added to another.
  [[nodiscard]] Value number(std::string_view field) const;
  [[nodiscard]] std::vector<const Part*> in_role(std::string_view its_role) const;
  // Null if nobody has that role.
  [[nodiscard]] const Part* first(std::string_view its_role) const;
};

// Those of that type in which the filter admits somebody.
std::vector<RecordedConcern> concerns_of(const Inquiry& inquiry, std::string_view type);

// Such as "1,024", or "3.5G" for bytes.
std::string exact_words(Value value, Unit unit = Unit::count);
// Such as "3.0M a second" or "40 an hour".
std::string rate_words(Value per_hour, Unit unit);
// Such as "nginx 702 and others".
std::string some_words(const std::vector<const RecordedConcern::Part*>& parts);
// Such as "memset, called from grow < main"; empty if the concern names no function.
std::string function_words(const RecordedConcern& concern);
std::string capitalized(std::string text);

}  // namespace kerntop
