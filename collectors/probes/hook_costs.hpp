#pragma once

#include <cstdint>

// What one event costs in kerntop's hooks, rounded from scripts/bench. The man page lists them too.
namespace kerntop::hook_cost {

constexpr int64_t kSwitchNs = 400;
constexpr int64_t kFaultNs = 300;
constexpr int64_t kLockWaitNs = 4000;
constexpr int64_t kLockHoldNs = kLockWaitNs;  // not measured; both take a stack
constexpr int64_t kTraceEventNs = 400;
constexpr int64_t kBpfCallNs = 500;
constexpr int64_t kDiskRequestNs = 1000;

}  // namespace kerntop::hook_cost
