#pragma once

#include <cstdint>

namespace kerntop::hook_cost {

// What one event costs in kerntop's hooks on a slow CPU, rounded from scripts/bench. The man page lists them
// too.
constexpr int64_t kSwitchNs = 400;
constexpr int64_t kFaultNs = 300;
constexpr int64_t kLockWaitNs = 1200;
constexpr int64_t kLockHoldNs = 4000;  // not measured; about a wait whose stack must be unwound
constexpr int64_t kTraceEventNs = 350;
constexpr int64_t kBpfCallNs = 400;
constexpr int64_t kDiskRequestNs = 1200;
// A CPU is slow if it takes this long or longer to read the clock by a system call.
constexpr int64_t kSlowCallNs = 325;

// What events at one of those prices cost on a CPU where that call takes `call_ns`.
int64_t of(int64_t events, int64_t price_ns, int64_t call_ns);
// That time on this machine. It is measured once, which must be before any hook slows system calls down.
int64_t own_call_ns();
// What they cost on this machine.
int64_t of(int64_t events, int64_t price_ns);

}  // namespace kerntop::hook_cost
