#pragma once

#include "collectors/tabs/io/ledger.hpp"
#include "collectors/tracefs/event_decoder.hpp"

namespace kerntop {

// Reads the events of system calls and signals into the ledger.
class IoEvents : public EventSink {
 public:
  explicit IoEvents(IoLedger& ledger) : ledger_(ledger) {}

  std::optional<EventPlan> plan(const EventFormat& format) override;
  void take(const TraceEvent& event) override;
  void gap() override { ledger_.forget_calls(); }
  void recheck_tasks() override { ledger_.recheck_tasks(); }

  [[nodiscard]] bool has_entries() const;
  [[nodiscard]] bool has_exits() const;
  // The calls that were made, but whose exits the source lacks.
  [[nodiscard]] std::vector<std::string> calls_without_exits() const;
  // Whether a signal has interrupted a call, and the source does not tell if that failed or restarted.
  [[nodiscard]] bool misses_signals() const { return interrupted_ && !has_signals_; }

 private:
  struct Call {
    bool has_entry = false;
    bool has_exit = false;
    int64_t entered = 0;
  };

  IoLedger& ledger_;
  std::array<Call, kIoCalls.size()> calls_;
  bool has_signals_ = false;
  bool interrupted_ = false;
};

}  // namespace kerntop
