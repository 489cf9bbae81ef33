#pragma once

#include <cstdint>

// What one event costs in kerntop's hooks, rounded from scripts/bench. The man page lists them too.
namespace kerntop::hook_cost {

constexpr int64_t kSwitchNs = 400;
constexpr int64_t kFaultNs = 300;
constexpr int64_t kLockWaitNs = 2000;
constexpr int64_t kLockHoldNs = 4000;  // not measured; about a wait whose stack must be unwound
constexpr int64_t kTraceEventNs = 400;
constexpr int64_t kBpfCallNs = 500;
constexpr int64_t kDiskRequestNs = 1000;

}  // namespace kerntop::hook_cost
