#include "collectors/tracefs/event_formats.hpp"

#include <event-parse.h>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

bool is_number(const std::string& text) {
  return text.size() <= 9 && text.find_first_not_of("0123456789") == std::string::npos;
}

bool is_name(const std::string& text) {
  return text.size() <= 128 &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") ==
             std::string::npos;
}

}  // namespace

EventFormat EventFormat::of(const tep_event& event) {
  EventFormat format{event.id, event.system, event.name, {}};
  for (const tep_format_field* field = event.format.fields; field != nullptr; field = field->next) {
    format.fields.push_back({field->name, field->offset, field->size});
  }
  return format;
}

// libtraceevent's parser trusts its input, and a trace file is not to be trusted.
EventFormat EventFormat::parse(const std::string& system, std::string_view text) {
  const auto lines = split(text.substr(0, text.find("\nprint fmt:")), "\n");
  const auto head = lines.size() >= 3 ? split(lines[0] + " " + lines[1], " ") : std::vector<std::string>();
  if (head.size() != 4 || !is_name(head[1]) || !is_number(head[3]))
    fail("the description of a trace event in {} is malformed", system);
  EventFormat format{std::stoi(head[3]), system, head[1], {}};
  for (const std::string& line : lines) {
    const auto parts = split(line, "\t;:");
    if (parts.size() < 6 || parts[0] != "field" || !is_number(parts[3]) || !is_number(parts[5])) continue;
    const std::string name = parts[1].substr(parts[1].rfind(' ') + 1);
    if (is_name(name) && !name.starts_with("common_"))
      format.fields.push_back({name, std::stoi(parts[3]), std::stoi(parts[5])});
  }
  return format;
}

}  // namespace kerntop
