#pragma once

#include "collectors/tabs/memory/ledger.hpp"

namespace kerntop {

// Keeps pages with their owner when the kernel moves their contents to other page frames. No event names both
// frames, so they are paired by the order in which the moving thread works.
class PageMoves {
 public:
  explicit PageMoves(MemoryLedger& ledger) : ledger_(ledger) {}

  // Migration, for compaction or NUMA, maps each new page and then frees the old one.
  void begin_migration(int32_t tid);
  void remap(int32_t tid, uint64_t table_entry);
  void end_migration(int32_t tid);
  // What such a thread allocates is to hold another's contents.
  bool is_migrating(int32_t tid) { return migrations_.find(static_cast<uint32_t>(tid)) != nullptr; }

  // A collapse allocates a huge page, names one of the small pages that it replaces, and frees them.
  void allocate_large(int32_t tid, uint64_t pfn, uint64_t order);
  void begin_collapse(int32_t tid, uint64_t small_pfn);
  void end_collapse(int32_t tid, bool succeeded);

  [[nodiscard]] bool follows_any() const { return migrations_.size() + collapses_.size() > 0; }
  void before_free(int32_t tid, uint64_t pfn, uint64_t order);
  // Events have been lost.
  void forget();

 private:
  struct Migration {
    uint32_t depth = 0;
    uint64_t destination = 0;  // 0 if none is waiting for its source
  };

  struct Collapse {
    uint64_t pfn = 0;
    uint64_t order = 0;
    PageOwners::Owner named{};  // of the small page that the kernel named
    PageOwners::Owner latest{};
    uint64_t owned = 0;  // counts of the pages freed since
    uint64_t unowned = 0;
  };

  MemoryLedger& ledger_;
  FlatMap<Migration> migrations_;  // both by tid
  FlatMap<Collapse> collapses_;
};

}  // namespace kerntop
