#include "collectors/event_formats.hpp"

#include <event-parse.h>

#include <mutex>

#include "model/failure.hpp"
#include "model/text.hpp"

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

// The library's parser trusts its input, and a trace file is not to be trusted. So it gets only the names,
// offsets and sizes, without C types or the print format. Each name gets a "_", so that none is a keyword.
std::string plain_format(std::string_view text) {
  const auto lines = split(text.substr(0, text.find("\nprint fmt:")), "\n");
  const auto head = lines.size() >= 3 ? split(lines[0] + " " + lines[1], " ") : std::vector<std::string>();
  if (head.size() != 4 || !is_name(head[1]) || !is_number(head[3])) return {};
  const auto field = [](const std::string& name, const std::string& offset, const std::string& size) {
    return fmt::format("\tfield:int _{};\toffset:{};\tsize:{};\tsigned:0;\n", name, offset, size);
  };
  std::string plain =
      fmt::format("name: _{}\nID: {}\nformat:\n{}\n", head[1], head[3], field("common", "0", "8"));
  for (const std::string& line : lines) {
    const auto parts = split(line, "\t;:");
    if (parts.size() < 6 || parts[0] != "field" || !is_number(parts[3]) || !is_number(parts[5])) continue;
    const std::string name = parts[1].substr(parts[1].rfind(' ') + 1);
    if (is_name(name) && !name.starts_with("common_")) plain += field(name, parts[3], parts[5]);
  }
  return plain + "\nprint fmt: \"\"\n";
}

}  // namespace

EventFormat EventFormat::of(const tep_event& event) {
  EventFormat format{event.id, event.system, event.name, {}};
  for (const tep_format_field* field = event.format.fields; field != nullptr; field = field->next) {
    format.fields.push_back({field->name, field->offset, field->size});
  }
  return format;
}

EventFormat EventFormat::parse(const std::string& system, std::string_view text) {
  static std::mutex parser;  // the library keeps its input in globals
  const std::lock_guard lock(parser);
  tep_set_loglevel(TEP_LOG_NONE);
  const Owned<tep_handle, tep_free> handle(tep_alloc());
  const std::string fields = plain_format(text);
  tep_event* event = nullptr;
  if (fields.empty() || tep_parse_format(handle.get(), &event, fields.data(), fields.size(),
                                         system.c_str()) != TEP_ERRNO__SUCCESS) {
    fail("the description of a trace event in {} is malformed", system);
  }
  EventFormat format = of(*event);
  format.name.erase(0, 1);
  for (Field& each : format.fields) each.name.erase(0, 1);
  return format;
}

}  // namespace kerntop
