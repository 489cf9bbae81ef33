#include "collectors/tabs/io/events.hpp"

#include "bpf/io/io.h"

namespace kerntop {
namespace {

// A plan's kind is one of these, plus the call's index.
constexpr uint16_t kEntry = 0;
constexpr uint16_t kExit = kIoCalls.size();
constexpr uint16_t kSignal = 2 * kIoCalls.size();

}  // namespace

std::optional<EventPlan> IoEvents::plan(const EventFormat& format) {
  std::optional<EventPlan> found;
  if (format.name == "signal_deliver") {
    found = EventPlan::of(format, kSignal, {"sa_handler", "sa_flags"}, 2);
    has_signals_ = found.has_value();
  }
  for (size_t call = 0; call < kIoCalls.size(); ++call) {
    if (format.name == fmt::format("sys_enter_{}", kIoCalls.at(call).name)) {
      found = EventPlan::of(format, static_cast<uint16_t>(kEntry + call), {"count"}, 0);
      calls_.at(call).has_entry = true;
    } else if (format.name == fmt::format("sys_exit_{}", kIoCalls.at(call).name)) {
      found = EventPlan::of(format, static_cast<uint16_t>(kExit + call), {"ret"}, 1);
      calls_.at(call).has_exit = found.has_value();
    }
  }
  return found;
}

void IoEvents::take(const TraceEvent& event) {
  const size_t kind = event.plan.kind;
  if (kind < kExit) {
    ++calls_[kind].entered;
    // A length with its top bit set is refused by the kernel, and asks for nothing.
    const Value requested = event.has(0) ? std::max<Value>(static_cast<Value>(event.number(0)), 0) : kUnknown;
    ledger_.enter(event.tid, event.time_ns, kind, requested);
  } else if (kind < kSignal) {
    const auto result = static_cast<int64_t>(event.number(0));
    interrupted_ = interrupted_ || IS_RESTART_CODE(result);
    ledger_.leave(event.tid, event.time_ns, kind - kExit, result, calls_[kind - kExit].has_entry);
  } else if (event.number(0) > LAST_NON_HANDLER) {
    ledger_.handle_signal(event.tid, event.number(1));
  }
}

bool IoEvents::has_entries() const { return std::ranges::any_of(calls_, &Call::has_entry); }

bool IoEvents::has_exits() const { return std::ranges::any_of(calls_, &Call::has_exit); }

std::vector<std::string> IoEvents::calls_without_exits() const {
  std::vector<std::string> names;
  for (size_t call = 0; call < kIoCalls.size(); ++call) {
    // A single call may just not have returned.
    if (calls_.at(call).entered > 1 && !calls_.at(call).has_exit) names.emplace_back(kIoCalls.at(call).name);
  }
  return names;
}

}  // namespace kerntop
