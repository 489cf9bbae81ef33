#pragma once

#include "collectors/tabs/memory/page_moves.hpp"
#include "collectors/tracefs/event_decoder.hpp"

namespace kerntop {

// Reads the events of pages and modules into the ledger.
class MemoryEvents : public EventSink {
 public:
  explicit MemoryEvents(MemoryLedger& ledger) : ledger_(ledger), moves_(ledger) {}

  std::optional<EventPlan> plan(const EventFormat& format) override;
  void expect(const TraceEvent& event) override { ledger_.prefetch(event.number(0)); }
  void take(const TraceEvent& event) override;
  void gap() override { moves_.forget(); }
  void recheck_tasks() override { ledger_.recheck_tasks(); }

  [[nodiscard]] bool has_allocations() const { return has(kAllocate); }
  [[nodiscard]] bool has_frees() const { return has(kFree); }

 private:
  enum Step : uint16_t {
    kAllocate,
    kFree,
    kCacheAdd,
    kLruAdd,
    kLoadCall,
    kLoadReturn,
    kLoad,
    kModulePut,
    kMigrationStart,
    kMigrationEnd,
    kRemap,
    kCollapseStart,
    kCollapseEnd,
    kSteps
  };

  [[nodiscard]] bool has(Step step) const { return planned_[step]; }
  void allocate(const TraceEvent& event);

  MemoryLedger& ledger_;
  PageMoves moves_;
  std::array<bool, kSteps> planned_{};
};

}  // namespace kerntop
