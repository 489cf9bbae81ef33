#pragma once

#include "collectors/tabs/memory/page_moves.hpp"
#include "collectors/tabs/memory/sites.hpp"
#include "collectors/tracefs/event_decoder.hpp"

namespace kerntop {

// Reads the events of pages and modules into the ledger.
class MemoryEvents : public EventSink {
 public:
  explicit MemoryEvents(MemoryLedger& ledger) : ledger_(ledger), moves_(ledger) {}

  // From now on, allocations go by their stacks. It must come before the formats.
  void use_stacks(AllocationSites::Namer namer) { sites_.emplace(std::move(namer)); }
  // The stack of the event that has just been taken from that thread, in or out of an interrupt.
  void add_stack(int32_t tid, bool in_interrupt, std::span<const uint64_t> addresses);
  void forget_symbols() {
    if (sites_) sites_->forget();
  }

  std::optional<EventPlan> plan(const EventFormat& format) override;
  void expect(const TraceEvent& event) override { ledger_.prefetch(event.number(0)); }
  void take(const TraceEvent& event) override;
  void gap() override {
    moves_.forget();
    awaiting_stack_.clear();
  }
  void recheck_tasks() override { ledger_.recheck_tasks(); }

  [[nodiscard]] bool has_allocations() const { return has(kAllocate); }
  [[nodiscard]] bool has_seen_stacks() const { return has_seen_stacks_; }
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
    kStack,
    kSteps
  };
  struct Allocation {
    uint64_t pfn = 0;
    uint64_t order = 0;
  };

  [[nodiscard]] bool has(Step step) const { return planned_[step]; }
  void allocate(const TraceEvent& event);
  void take_stack(const TraceEvent& event);

  MemoryLedger& ledger_;
  PageMoves moves_;
  std::optional<AllocationSites> sites_;
  FlatMap<Allocation> awaiting_stack_;
  bool has_seen_stacks_ = false;
  std::array<bool, kSteps> planned_{};
};

}  // namespace kerntop
