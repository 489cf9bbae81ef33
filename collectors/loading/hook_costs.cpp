#include "collectors/loading/hook_costs.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/handles.hpp"

namespace kerntop::hook_cost {
namespace {

// Like a hook, this call enters the kernel and reads the clock. The best of several short batches counts.
int64_t time_a_call() {
  constexpr int kBatches = 100;
  constexpr int kCalls = 20;
  int64_t best_ns = INT64_MAX;
  for (int batch = 0; batch < kBatches; ++batch) {
    timespec time{};
    const int64_t start_ns = monotonic_ns();
    for (int call = 0; call < kCalls; ++call) syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    best_ns = std::min(best_ns, monotonic_ns() - start_ns);
  }
  return best_ns / kCalls;
}

}  // namespace

// A call that is slower still is taken to be held up by mitigations, which hooks do not pay. One that seems
// five times as fast is taken to have been timed by too coarse a clock.
int64_t of(int64_t events, int64_t price_ns, int64_t call_ns) {
  return events * (price_ns * std::clamp(call_ns, kSlowCallNs / 5, kSlowCallNs) / kSlowCallNs);
}

int64_t own_call_ns() {
  static const int64_t call_ns = time_a_call();
  return call_ns;
}

int64_t of(int64_t events, int64_t price_ns) { return of(events, price_ns, own_call_ns()); }

int64_t of_sum(int64_t prices_ns) { return of(prices_ns / kSlowCallNs, kSlowCallNs); }

// From pgbench, where a hook that runs every few tens of microseconds finds nothing of its own in the caches.
// One that runs more often stays in them, so its misses take only so much of a CPU's time.
int64_t with_cache_misses(int64_t priced_ns, int64_t span_ns, int64_t cpus) {
  constexpr int64_t kMissesToAPrice = 3;
  constexpr int64_t kMostPercentForMisses = 2;
  return priced_ns + std::min(priced_ns * kMissesToAPrice, span_ns * cpus * kMostPercentForMisses / 100);
}

}  // namespace kerntop::hook_cost
