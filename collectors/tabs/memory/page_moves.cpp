#include "collectors/tabs/memory/page_moves.hpp"

namespace kerntop {
namespace {

// Most threads that take a large page never collapse anything, and some never end what they begin.
constexpr size_t kMostMovers = 4096;
// The kernel frees pages in batches, so this many of one collapse's pages may be freed during the next.
constexpr uint64_t kLargestBatch = 32;

// The page frame in an entry of a page table, or 0. The highest bits of the address may mean encryption.
uint64_t frame_in([[maybe_unused]] uint64_t entry, [[maybe_unused]] Value page_size) {
#if defined(__x86_64__) || defined(__aarch64__)
  constexpr uint64_t kPresent = 1;
  constexpr uint64_t kAddress = (uint64_t{1} << 46U) - 1;
  if ((entry & kPresent) != 0) return (entry & kAddress) / static_cast<uint64_t>(page_size);
#endif
  return 0;
}

}  // namespace

void PageMoves::begin_migration(int32_t tid) {
  if (migrations_.size() == kMostMovers) migrations_.clear();
  ++migrations_[static_cast<uint32_t>(tid)].depth;
}

void PageMoves::remap(int32_t tid, uint64_t table_entry) {
  if (Migration* migration = migrations_.find(static_cast<uint32_t>(tid)))
    migration->destination = frame_in(table_entry, ledger_.page_size());
}

void PageMoves::end_migration(int32_t tid) {
  Migration* migration = migrations_.find(static_cast<uint32_t>(tid));
  if (migration != nullptr && --migration->depth == 0) migrations_.erase(static_cast<uint32_t>(tid));
}

void PageMoves::allocate_large(int32_t tid, uint64_t pfn, uint64_t order) {
  if (order > MemoryLedger::kLargestOrder || pfn == MemoryLedger::kFailedAllocation) return;
  if (collapses_.size() == kMostMovers) collapses_.clear();
  collapses_[static_cast<uint32_t>(tid)] = {pfn, order};
}

void PageMoves::begin_collapse(int32_t tid, uint64_t small_pfn) {
  if (Collapse* collapse = collapses_.find(static_cast<uint32_t>(tid)))
    *collapse = {collapse->pfn, collapse->order, ledger_.owner_of(small_pfn)};
}

void PageMoves::end_collapse(int32_t tid, bool succeeded) {
  const Collapse* found = collapses_.find(static_cast<uint32_t>(tid));
  if (found == nullptr) return;
  const Collapse collapse = *found;
  collapses_.erase(static_cast<uint32_t>(tid));
  if (!succeeded) return;
  const PageOwners::Owner owner =
      collapse.named.account == 0 && collapse.owned > kLargestBatch ? collapse.latest : collapse.named;
  // What replaces pages from before collection began is nobody's, as they were.
  const uint64_t pages = uint64_t{1} << collapse.order;
  ledger_.free(collapse.pfn, collapse.order);
  ledger_.credit(owner, collapse.pfn, pages - std::min(collapse.unowned, pages));
}

void PageMoves::before_free(int32_t tid, uint64_t pfn, uint64_t order) {
  if (order > MemoryLedger::kLargestOrder) return;
  if (Migration* migration = migrations_.find(static_cast<uint32_t>(tid))) {
    // A large page is aligned to its size, and the entry may be for any part of it.
    const uint64_t destination = std::exchange(migration->destination, 0) >> order << order;
    if (destination != 0) return ledger_.move(pfn, destination, order);
    return ledger_.lose_track(pfn, order);
  }
  if (Collapse* collapse = collapses_.find(static_cast<uint32_t>(tid))) {
    const PageOwners::Owner owner = ledger_.owner_of(pfn);
    if (owner.kind == PageKind::kernel || owner.kind == PageKind::vmalloc) return;
    (owner.account != 0 ? collapse->owned : collapse->unowned) += uint64_t{1} << order;
    if (owner.account != 0) collapse->latest = owner;
  }
}

void PageMoves::forget() {
  migrations_.clear();
  collapses_.clear();
}

}  // namespace kerntop
