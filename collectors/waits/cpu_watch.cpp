#include "collectors/waits/cpu_watch.hpp"

#include <algorithm>

namespace kerntop {

std::optional<CpuWatch::Load> CpuWatch::judge(uint64_t key, const Times& times, int64_t now_ns) {
  // The kernel's counts lag by up to a time slice, and leave out interrupts.
  constexpr int64_t kFullPercent = 85;
  constexpr int64_t kLightPercent = 50;
  constexpr int64_t kShortestSpanNs = 200 * kMillisecond;
  // Serving sockets takes a far larger share of system time.
  constexpr int64_t kUserForEachSystem = 5;
  const auto [thread, is_new] = threads_.insert(key);
  if (is_new) *thread = {times, now_ns};
  if (const int64_t span_ns = now_ns - thread->seen_ns; span_ns >= kShortestSpanNs) {
    const Times& before = thread->times;
    const int64_t percent = (times.demand_ns - before.demand_ns) * 100 / span_ns;
    // One light span proves nothing, since the reading before it may have been taken late.
    const bool is_at_ease = percent < kLightPercent && thread->is_light;
    const bool only_computes =
        times.user_ns - before.user_ns >= (times.system_ns - before.system_ns) * kUserForEachSystem;
    *thread = {times,
               now_ns,
               {is_at_ease ? now_ns : thread->load.at_ease_ns, only_computes},
               percent >= kFullPercent,
               percent < kLightPercent};
  }
  return thread->is_full ? std::optional(thread->load) : std::nullopt;
}

void CpuWatch::forget_old(int64_t now_ns) {
  constexpr int64_t kRememberedNs = 5 * kSecond;
  // However long the interval is, what the last tick saw is kept.
  const int64_t horizon_ns = std::min(std::exchange(last_tick_ns_, now_ns), now_ns - kRememberedNs);
  threads_.erase_if([&](const Thread& thread) { return thread.seen_ns < horizon_ns; });
}

}  // namespace kerntop
