#include "collectors/waits/refusals.hpp"

#include <bpf/bpf.h>

#include "base/units.hpp"
#include "collectors/kernel/system_calls.hpp"

namespace kerntop {

std::vector<uint64_t> Refusals::refresh(int table_fd, int64_t now_ns) {
  // Pauses often double, up to some limit. A thread that takes longer than this has given up.
  constexpr int64_t kPauseGrowth = 3;
  constexpr int64_t kSlackNs = 200 * kMillisecond;
  // A thread that is in the table makes each of its locks dearer.
  constexpr int64_t kKeptForNs = 60 * kSecond;
  std::vector<uint32_t> tids;
  for (uint32_t tid = 0; tids.size() < MOST_REFUSALS &&
                         bpf_map_get_next_key(table_fd, tids.empty() ? nullptr : &tids.back(), &tid) == 0;)
    tids.push_back(tid);
  repeated_.clear();
  std::vector<uint64_t> keys;
  for (const uint32_t tid : tids) {
    refusal last{};
    if (bpf_map_lookup_elem(table_fd, &tid, &last) != 0) continue;
    const int64_t quiet_ns = now_ns - static_cast<int64_t>(last.last_ns);
    if (quiet_ns > kKeptForNs) bpf_map_delete_elem(table_fd, &tid);
    if (last.pause_ns == 0 || quiet_ns > kPauseGrowth * static_cast<int64_t>(last.pause_ns) + kSlackNs)
      continue;
    repeated_[last.key] = last;
    keys.push_back(last.key);
  }
  return keys;
}

void Refusals::amend(thread_record& record) const {
  // An event loop that tries a lock now and then serves others meanwhile.
  constexpr uint32_t kPauses = SLEEP_TIMER | SLEEP_POLL | SLEEP_FUTEX;
  const refusal* last = of(record.key);
  const bool is_halted = record.state == 'T' || record.state == 't' || (record.flags & THREAD_FROZEN) != 0;
  const bool sleeps_otherwise =
      (record.flags & THREAD_ASLEEP) != 0 && (sleep_in_call(record.syscall) & kPauses) == 0;
  if (last == nullptr || record.lock != 0 || is_halted || sleeps_otherwise) return;
  record.lock = last->inode;
  record.lock_type = LOCK_RETRIED_FILE;
  record.since_ns = last->first_ns;
  record.flags |= THREAD_MAY_WAIT;
}

}  // namespace kerntop
