#include "collectors/machine/memory_budget.hpp"

#include <algorithm>

namespace kerntop {
namespace {

// One entry in each of all the tabs' tables, with the second copy that each has.
constexpr int64_t kBytesPerTableEntry = 2048;
constexpr int64_t kRings = 4;
constexpr int64_t kLargestRing = 4 * MemoryBudget::kMebibyte;
constexpr int64_t kSmallestRing = 256 << 10U;
constexpr int64_t kFewestEntries = 256;
constexpr int64_t kSmallestBuffer = 64 << 10U;
// What a tab that streams keeps in user space.
constexpr int64_t kLedgerBytes = 2 * MemoryBudget::kMebibyte;

}  // namespace

MemoryBudget MemoryBudget::fit(const Wishes& wishes, int64_t left_bytes) {
  MemoryBudget budget;
  budget.core_bytes = kCoreBytes + wishes.threads * kBytesPerThread;
  budget.core_fits = budget.core_bytes <= left_bytes / 2;
  int64_t spare = std::max<int64_t>(left_bytes / 4 - budget.core_bytes, 0);
  // Takes up to that share of what is spare, in units, and never fewer than `least` unless fewer are wished.
  const auto take = [&](int64_t wished, int64_t least, int64_t unit_bytes, int64_t divisor) {
    const int64_t granted = std::min(wished, std::max(least, spare / divisor / unit_bytes));
    spare = std::max<int64_t>(spare - granted * unit_bytes, 0);
    return granted;
  };

  const auto buffers = static_cast<int64_t>(wishes.trace_buffers);
  const int64_t streaming_bytes = new_buffer_bytes(wishes.cpus) + buffers * kLedgerBytes;
  budget.streaming_fits = streaming_bytes + buffers * wishes.cpus * kSmallestBuffer <= spare;
  if (budget.streaming_fits && buffers > 0) spare -= streaming_bytes;

  const auto entries = static_cast<int64_t>(wishes.table_entries);
  budget.table_entries = static_cast<size_t>(take(entries, kFewestEntries, kBytesPerTableEntry, 4));
  budget.ring_bytes = static_cast<size_t>(take(kLargestRing, kSmallestRing, kRings, 4));
  budget.buffer_bytes = wishes.buffer_bytes;
  if (budget.streaming_fits && buffers > 0)
    budget.buffer_bytes =
        take(wishes.buffer_bytes, kSmallestBuffer, buffers * wishes.cpus, wishes.history_bytes > 0 ? 2 : 1);
  budget.history_bytes =
      static_cast<size_t>(take(static_cast<int64_t>(wishes.history_bytes), kMebibyte, 1, 1));
  budget.shrunk = budget.table_entries < wishes.table_entries || budget.buffer_bytes < wishes.buffer_bytes;
  return budget;
}

size_t MemoryBudget::long_history_bytes(int64_t threads) const {
  constexpr size_t kYieldedPerThread = 3 << 10U;
  return history_bytes - std::min(history_bytes, static_cast<size_t>(threads) * kYieldedPerThread);
}

}  // namespace kerntop
