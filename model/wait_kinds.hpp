#pragma once

#include "model/label.hpp"

namespace kerntop {

// The parts into which a thread's stall is split.
enum class StallPart : uint8_t { cpu, quota, lock, reclaim, fault, io, other };

// Why one party holds another up.
enum class Cause : uint8_t { cpu, quota, lock, peer, memory, disk, other };

std::string_view cause_name(Cause cause);
Cause cause_of(const Label& label);

// The `condition` of an owner that the freezer has stopped.
constexpr std::string_view kFrozenCondition = "frozen";

// In a lock's `confirm` command, these stand for the id of the waiting thread and that of its holder.
constexpr std::string_view kWaiterInCommand = "{waiter}";
constexpr std::string_view kHolderInCommand = "{holder}";

// One way to wait. Facts store its type and its words, which are therefore public names.
struct WaitKind {
  std::string_view type;      // among the threads that are blocked now; empty if it has none of its own
  std::string_view words;     // among the stalls that are dealt out to culprits
  std::string_view activity;  // what follows "spent 40% of its time"
  StallPart part;
  Cause cause;
  bool may_be_by_design = false;  // a standby waits so, or a pager's writer, for as long as all is well

  // The first kind that has these words, or that type. Null if there is none.
  static const WaitKind* with_words(std::string_view text);
  static const WaitKind* with_type(std::string_view text);
};

namespace waits {
#define WAIT_KIND(name, type, words, activity, part, cause, by_design) \
  inline constexpr WaitKind name{type, words, activity, StallPart::part, Cause::cause, by_design};
#include "model/wait_kinds.def"
#undef WAIT_KIND
}  // namespace waits

}  // namespace kerntop
