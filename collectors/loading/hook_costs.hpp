#pragma once

#include <cstdint>

#include "bpf/common/prices.h"

namespace kerntop::hook_cost {

// A CPU is slow if it takes this long or longer to read the clock by a system call.
constexpr int64_t kSlowCallNs = 325;

// What events at a hook_price cost on a CPU where that call takes `call_ns`.
int64_t of(int64_t events, int64_t price_ns, int64_t call_ns);
// That time on this machine. It is measured once, which must be before any hook slows system calls down.
int64_t own_call_ns();
// What they cost on this machine.
int64_t of(int64_t events, int64_t price_ns);
// The same for prices that have been added up.
int64_t of_sum(int64_t prices_ns);

// Prices are those of a loop that keeps the hook in the CPU's caches. This is what a real workload loses to a
// hook that was priced at `priced_ns` while it was attached for `span_ns`.
int64_t with_cache_misses(int64_t priced_ns, int64_t span_ns, int64_t cpus);

}  // namespace kerntop::hook_cost
