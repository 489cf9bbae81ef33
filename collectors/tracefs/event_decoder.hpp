#pragma once

#include <array>
#include <utility>

#include "base/bytes.hpp"
#include "collectors/tracefs/event_formats.hpp"

namespace kerntop {

// What a sink wants of one kind of event: where its fields are, and a number to know it by.
struct EventPlan {
  struct Slot {
    uint16_t offset = 0;
    uint8_t size = 0;  // 0 if the event lacks the field
  };

  uint16_t kind = 0;
  bool wants_notice = false;  // see EventSink::expect()
  uint32_t least_bytes = 8;
  std::array<Slot, 4> slots;

  // Nothing if the event lacks one of the first `required` fields.
  static std::optional<EventPlan> of(const EventFormat& format, uint16_t kind,
                                     std::initializer_list<const char*> fields, size_t required);
};

// One event, long enough for its plan. Fields go by their place in the plan.
struct TraceEvent {
  int64_t time_ns;
  int32_t tid;
  std::string_view bytes;
  const EventPlan& plan;

  [[nodiscard]] bool has(size_t field) const { return plan.slots[field].size != 0; }
  [[nodiscard]] uint64_t number(size_t field) const {
    const char* at = bytes.data() + plan.slots[field].offset;
    return plan.slots[field].size == 8 ? load<uint64_t>(at)
                                       : static_cast<uint64_t>(int64_t{load<int32_t>(at)});
  }
  [[nodiscard]] std::string text(size_t field) const;
  [[nodiscard]] bool in_interrupt() const { return in_interrupt(bytes); }
  static bool in_interrupt(std::string_view event) {
    constexpr unsigned kHardSoftOrNmi = 0x08 | 0x10 | 0x40;
    return (static_cast<unsigned char>(event[2]) & kHardSoftOrNmi) != 0;
  }
};

// A tab's reader of trace events, which come in time order.
class EventSink {
 public:
  EventSink() = default;
  EventSink(const EventSink&) = delete;
  EventSink& operator=(const EventSink&) = delete;
  virtual ~EventSink() = default;

  // Hears that the source has such events. Nothing if they are of no use.
  virtual std::optional<EventPlan> plan(const EventFormat& format) = 0;
  // Hears of an event shortly before it comes, without its time or thread, to fetch the memory that it needs.
  virtual void expect(const TraceEvent& /*event*/) {}
  virtual void take(const TraceEvent& event) = 0;
  // Events have been lost.
  virtual void gap() = 0;
  // The task table may have changed.
  virtual void recheck_tasks() = 0;
};

// Hands each raw trace event to the sink that wants it, whether it comes from the kernel or from a file.
class EventDecoder {
 public:
  // Sinks must come before formats.
  void add(EventSink& sink) { sinks_.push_back(&sink); }
  // False if no sink has a use for the event.
  bool learn(const EventFormat& format);
  // Null if none.
  [[nodiscard]] const EventSink* sink_of(uint64_t id) const {
    return id < routes_.size() ? routes_[id].sink : nullptr;
  }

  // False if the event is not one of those learned, or is too short. `tid` replaces the event's own.
  bool decode(int64_t time_ns, std::string_view event, std::optional<int32_t> tid = std::nullopt) {
    const Route* route = route_of(event);
    if (route == nullptr) return false;
    ++events_;
    route->sink->take({time_ns, tid ? *tid : tid_of(event), event, route->plan});
    return true;
  }
  void expect(std::string_view event) {
    if (const Route* route = route_of(event); route != nullptr && route->plan.wants_notice)
      route->sink->expect({0, 0, event, route->plan});
  }
  void gap();
  void recheck_tasks();
  int64_t take_event_count() { return std::exchange(events_, 0); }

  // Every event begins with its id, flags, a preemption count and a tid.
  static uint16_t id_of(std::string_view event) {
    return event.size() >= 8 ? load<uint16_t>(event.data()) : 0;
  }
  static int32_t tid_of(std::string_view event) {
    return event.size() >= 8 ? load<int32_t>(event.data() + 4) : 0;
  }

 private:
  struct Route {
    EventSink* sink = nullptr;
    EventPlan plan;
  };

  [[nodiscard]] const Route* route_of(std::string_view event) const {
    const size_t id = id_of(event);
    const bool usable =
        id < routes_.size() && routes_[id].sink != nullptr && event.size() >= routes_[id].plan.least_bytes;
    return usable ? &routes_[id] : nullptr;
  }

  std::vector<EventSink*> sinks_;
  std::vector<Route> routes_;  // by event id
  int64_t events_ = 0;
};

}  // namespace kerntop
