#include "collectors/tracefs/event_decoder.hpp"

#include <algorithm>

namespace kerntop {

std::optional<EventPlan> EventPlan::of(const EventFormat& format, uint16_t kind,
                                       std::initializer_list<const char*> fields, size_t required) {
  EventPlan plan;
  plan.kind = kind;
  size_t index = 0;
  for (const char* name : fields) {
    const auto field = std::find_if(format.fields.begin(), format.fields.end(),
                                    [&](const EventFormat::Field& each) { return each.name == name; });
    if (field != format.fields.end() && field->offset >= 0 && field->offset <= UINT16_MAX &&
        (field->size == 4 || field->size == 8)) {
      plan.slots.at(index) = {static_cast<uint16_t>(field->offset), static_cast<uint8_t>(field->size)};
      plan.least_bytes = std::max(plan.least_bytes, static_cast<uint32_t>(field->offset + field->size));
    } else if (index < required) {
      return std::nullopt;
    }
    ++index;
  }
  return plan;
}

// The field holds the text's length above its offset.
std::string TraceEvent::text(size_t field) const {
  const auto place = static_cast<uint32_t>(number(field));
  const std::string_view found = bytes.substr(std::min<size_t>(place & 0xffffU, bytes.size()), place >> 16U);
  return std::string(found.substr(0, found.find('\0')));
}

bool EventDecoder::learn(const EventFormat& format) {
  if (format.id <= 0 || format.id > UINT16_MAX) return false;
  const auto id = static_cast<size_t>(format.id);
  for (EventSink* sink : sinks_) {
    if (const auto plan = sink->plan(format)) {
      routes_.resize(std::max(routes_.size(), id + 1));
      routes_[id] = {sink, *plan};
      return true;
    }
  }
  return false;
}

void EventDecoder::gap() {
  for (EventSink* sink : sinks_) sink->gap();
}

void EventDecoder::recheck_tasks() {
  for (EventSink* sink : sinks_) sink->recheck_tasks();
}

}  // namespace kerntop
