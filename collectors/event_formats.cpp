#include "collectors/event_formats.hpp"

#include <event-parse.h>

#include <mutex>

#include "model/failure.hpp"

namespace kerntop {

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
  // The print format is a C expression, which kerntop has no use for and does not trust the library with.
  const std::string fields = fmt::format("{}\nprint fmt: \"\"\n", text.substr(0, text.find("\nprint fmt:")));
  tep_event* event = nullptr;
  if (tep_parse_format(handle.get(), &event, fields.data(), fields.size(), system.c_str()) !=
      TEP_ERRNO__SUCCESS) {
    fail("the description of a trace event in {} is malformed", system);
  }
  return of(*event);
}

}  // namespace kerntop
