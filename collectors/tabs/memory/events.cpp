#include "collectors/tabs/memory/events.hpp"

namespace kerntop {
namespace {

constexpr uint64_t kGfpHighmem = 0x02;
constexpr uint64_t kGfpMovable = 0x08;

enum LruFlag : uint64_t { kAnonymous = 0x02, kSwapCache = 0x08, kSwapBacked = 0x10 };

// User memory is movable; whether it is page cache shows later. Of the rest, vmalloc takes high memory.
PageKind kind_of(uint64_t gfp_flags) {
  if ((gfp_flags & kGfpMovable) != 0) return PageKind::anon;
  return (gfp_flags & kGfpHighmem) != 0 ? PageKind::vmalloc : PageKind::kernel;
}

uint64_t context_key(int32_t tid, bool in_interrupt) {
  return mix(static_cast<uint32_t>(tid), in_interrupt ? 1 : 0);
}

}  // namespace

std::optional<EventPlan> MemoryEvents::plan(const EventFormat& format) {
  std::optional<EventPlan> found;
  const auto use = [&](const char* event, Step step, std::initializer_list<const char*> fields) {
    if (format.name != event) return;
    found = EventPlan::of(format, step, fields, fields.size());
    if (!found) return;
    planned_.at(step) = true;
    found->wants_notice = step == kAllocate || step == kFree;
  };
  use("mm_page_alloc", kAllocate, {"pfn", "order", "gfp_flags"});
  // mm_page_free_batched is left out, since mm_page_free fires for the same pages.
  use("mm_page_free", kFree, {"pfn", "order"});
  use("mm_filemap_add_to_page_cache", kCacheAdd, {"pfn"});
  use("mm_lru_insertion", kLruAdd, {"pfn", "flags"});
  use("sys_enter_init_module", kLoadCall, {});
  use("sys_enter_finit_module", kLoadCall, {});
  use("sys_exit_init_module", kLoadReturn, {});
  use("sys_exit_finit_module", kLoadReturn, {});
  use("module_load", kLoad, {"name"});
  use("module_put", kModulePut, {"name"});
  use("mm_migrate_pages_start", kMigrationStart, {});
  use("mm_migrate_pages", kMigrationEnd, {});
  use("remove_migration_pte", kRemap, {"pte"});
  use("remove_migration_pmd", kRemap, {"pmd"});
  use("mm_collapse_huge_page_isolate", kCollapseStart, {"pfn"});
  // Both fields are 1 for success.
  use("mm_collapse_huge_page", kCollapseEnd, {"isolated"});
  use("mm_khugepaged_collapse_file", kCollapseEnd, {"result"});
  if (sites_) use("kernel_stack", kStack, {"size"});
  return found;
}

void MemoryEvents::allocate(const TraceEvent& event) {
  const uint64_t pfn = event.number(0);
  const uint64_t order = event.number(1);
  const PageKind kind = kind_of(event.number(2));
  if (sites_) {
    // Only a source without stacks leaves them waiting.
    constexpr size_t kMostAwaiting = 4096;
    if (awaiting_stack_.size() >= kMostAwaiting) awaiting_stack_.clear();
    awaiting_stack_[context_key(event.tid, event.in_interrupt())] = {pfn, order};
  }
  if (event.in_interrupt())
    return ledger_.allocate(MemoryLedger::kInterrupt, event.time_ns, pfn, order, kind);
  if (kind == PageKind::anon && moves_.is_migrating(event.tid)) return;
  ledger_.allocate(event.tid, event.time_ns, pfn, order, kind);
  if (kind == PageKind::anon && order > 0 && has(kCollapseEnd)) moves_.allocate_large(event.tid, pfn, order);
}

void MemoryEvents::add_stack(int32_t tid, bool in_interrupt, std::span<const uint64_t> addresses) {
  const uint64_t key = context_key(tid, in_interrupt);
  const Allocation* awaiting = awaiting_stack_.find(key);
  if (!sites_ || awaiting == nullptr) return;
  const Allocation allocation = *awaiting;
  awaiting_stack_.erase(key);
  has_seen_stacks_ = has_seen_stacks_ || !addresses.empty();
  if (allocation.pfn != MemoryLedger::kFailedAllocation && ledger_.owner_of(allocation.pfn).account != 0)
    ledger_.assign_site(allocation.pfn, allocation.order, sites_->label(addresses));
}

// The addresses follow their number, at the next whole word.
void MemoryEvents::take_stack(const TraceEvent& event) {
  constexpr size_t kWord = sizeof(uint64_t);
  std::array<uint64_t, AllocationSites::kMostFrames> addresses{};
  const std::string_view words =
      event.bytes.substr(std::min<size_t>(event.plan.slots[0].offset + kWord, event.bytes.size()));
  const size_t count =
      std::min({static_cast<size_t>(event.number(0)), words.size() / kWord, addresses.size()});
  std::memcpy(addresses.data(), words.data(), count * kWord);
  add_stack(event.tid, event.in_interrupt(), std::span(addresses).first(count));
}

void MemoryEvents::take(const TraceEvent& event) {
  switch (event.plan.kind) {
    case kStack:
      return take_stack(event);
    case kAllocate:
      return allocate(event);
    case kFree:
      if (moves_.follows_any() && !event.in_interrupt())
        moves_.before_free(event.tid, event.number(0), event.number(1));
      return ledger_.free(event.number(0), event.number(1));
    case kCacheAdd:
      return ledger_.mark_as_file(event.number(0));
    case kLruAdd:
      // The only sign of shmem, which joins the page cache without a tracepoint.
      if ((event.number(1) & (kSwapBacked | kAnonymous | kSwapCache)) == kSwapBacked)
        ledger_.mark_as_file(event.number(0));
      return;
    case kLoadCall:
      return ledger_.begin_load(event.tid, event.time_ns);
    case kLoadReturn:
      return ledger_.end_load(event.tid);
    case kLoad:
      return ledger_.name_load(event.tid, event.time_ns, event.text(0));
    case kModulePut:
      if (!has(kLoadReturn)) ledger_.end_load(event.tid, event.text(0));
      return;
    case kMigrationStart:
      if (has(kMigrationEnd)) moves_.begin_migration(event.tid);
      return;
    case kMigrationEnd:
      return moves_.end_migration(event.tid);
    case kRemap:
      return moves_.remap(event.tid, event.number(0));
    case kCollapseStart:
      return moves_.begin_collapse(event.tid, event.number(0));
    default:
      return moves_.end_collapse(event.tid, event.number(0) == 1);
  }
}

}  // namespace kerntop
