#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct tep_event;

namespace kerntop {

// Where a trace event keeps its fields.
struct EventFormat {
  struct Field {
    std::string name;
    int offset;
    int size;
  };

  int id = -1;
  std::string system;
  std::string name;
  std::vector<Field> fields;

  static EventFormat of(const tep_event& event);
  // From the text of a `format` file, which may be untrusted. Nothing if it is malformed.
  static std::optional<EventFormat> parse(const std::string& system, std::string_view text);
};

}  // namespace kerntop
