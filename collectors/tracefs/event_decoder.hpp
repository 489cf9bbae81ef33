#pragma once

#include "collectors/tabs/io/ledger.hpp"
#include "collectors/tabs/memory/ledger.hpp"
#include "collectors/tracefs/event_formats.hpp"

namespace kerntop {

// Hands raw trace events to the ledgers, whether they come from the kernel or from a file.
class EventDecoder {
 public:
  // Either ledger may be null.
  EventDecoder(IoLedger* io, MemoryLedger* memory) : io_(io), memory_(memory) {}

  // Looks up the event's fields. False if no ledger has a use for it.
  bool learn(const EventFormat& format);
  [[nodiscard]] bool feeds_io() const { return feeds_io_; }
  [[nodiscard]] bool feeds_memory() const { return feeds_memory_; }
  [[nodiscard]] bool sees_frees() const { return sees_frees_; }

  // False if the event is not one of those learned, or is too short. `tid` replaces the event's own.
  bool decode(int64_t time_ns, std::string_view event, std::optional<int32_t> tid = std::nullopt);
  // Events have been lost.
  void gap();
  // The task table may have changed.
  void recheck_tasks();
  int64_t take_event_count() { return std::exchange(events_, 0); }

  static uint16_t id_of(std::string_view event);
  static int32_t tid_of(std::string_view event);

 private:
  enum class Kind : uint8_t {
    unused,
    call,
    call_return,
    allocate,
    free,
    cache_add,
    lru_add,
    load_call,
    load_return,
    load,
    module_put
  };

  struct Slot {
    uint16_t offset = 0;
    uint8_t size = 0;  // 0 if the event lacks the field
  };

  struct Layout {
    Kind kind = Kind::unused;
    uint8_t call = 0;
    size_t least_bytes = 8;
    std::array<Slot, 4> slots;
  };

  static bool locate(Layout& layout, const EventFormat& format, std::initializer_list<const char*> names,
                     size_t required);
  static uint64_t read(std::string_view event, Slot slot);
  static std::string read_text(std::string_view event, Slot slot);
  bool plan_io(Layout& layout, const EventFormat& format);
  bool plan_memory(Layout& layout, const EventFormat& format);
  void decode_memory(const Layout& layout, int64_t time_ns, std::string_view event, int32_t tid);

  IoLedger* io_;
  MemoryLedger* memory_;
  std::vector<Layout> layouts_;  // by event id
  std::array<bool, kIoCalls.size()> has_entries_{};
  bool feeds_io_ = false;
  bool feeds_memory_ = false;
  bool sees_frees_ = false;
  bool sees_load_returns_ = false;
  int64_t events_ = 0;
};

}  // namespace kerntop
