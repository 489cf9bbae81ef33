#pragma once

#include <array>
#include <memory>

#include "base/flat_map.hpp"

namespace kerntop {

enum class PageKind : uint8_t { anon, file, kernel, vmalloc };
constexpr size_t kPageKinds = 4;

// Who allocated each page that is in use. It costs four bytes a page, and only for the runs of 512 page
// frames in which an owned page lies.
class PageOwners {
 public:
  static constexpr uint64_t kRunPages = 512;
  static constexpr size_t kMostEmptyRuns = 1024;

  // `account` is never 0.
  struct Owner {
    uint32_t account;
    PageKind kind;
  };

  explicit PageOwners(size_t most_runs) : most_runs_(most_runs) {}

  // The page must have no owner. False if the ceiling leaves no room. `continues` marks the pages of an
  // allocation after its first.
  bool assign(uint64_t pfn, Owner owner, bool continues) {
    Run* run = find(pfn);
    if (run == nullptr) run = add_run(pfn);
    if (run == nullptr) return false;
    run->pages[pfn % kRunPages] = pack(owner) | (continues ? kContinues : 0);
    ++run->used;
    return true;
  }

  void prefetch(uint64_t pfn) {
    if (const Run* run = find(pfn)) __builtin_prefetch(&run->pages[pfn % kRunPages]);
  }

  // Account 0 if nobody owns it.
  Owner owner_of(uint64_t pfn) {
    const Run* run = find(pfn);
    return unpack(run != nullptr ? run->pages[pfn % kRunPages] : 0);
  }

  // Returns who owned the page; account 0 if nobody did.
  Owner release(uint64_t pfn) {
    Run* run = find(pfn);
    const uint32_t page = run != nullptr ? std::exchange(run->pages[pfn % kRunPages], 0) : 0;
    if (page != 0 && --run->used == 0 && !run->listed_as_emptied) note_emptied(*run, pfn);
    return unpack(page);
  }

  // Gives a new kind to the allocation that begins at `pfn`, and tells `moved` of each page's old owner.
  template <typename Moved>
  void reclassify(uint64_t pfn, PageKind kind, Moved moved) {
    for (bool first = true; Run* run = find(pfn); first = false) {
      uint32_t& page = run->pages[pfn++ % kRunPages];
      if (page == 0 || (!first && (page & kContinues) == 0)) return;
      moved(unpack(page));
      page = pack({unpack(page).account, kind}) | (page & kContinues);
    }
  }

  // Hands every page to the account that `heir` gives for its present one.
  template <typename Heir>
  void bequeath(Heir heir) {
    runs_.for_each([&](uint64_t /*number*/, const std::unique_ptr<Run>& run) {
      for (uint32_t& page : run->pages) {
        if (page != 0) page = pack({heir(unpack(page).account), unpack(page).kind}) | (page & kContinues);
      }
    });
  }

  [[nodiscard]] size_t runs() const { return runs_.size(); }

 private:
  static constexpr uint32_t kContinues = 4;

  struct Run {
    std::array<uint32_t, kRunPages> pages{};
    uint32_t used = 0;
    bool listed_as_emptied = false;
  };

  static uint32_t pack(Owner owner) { return owner.account << 3U | static_cast<uint32_t>(owner.kind); }
  static Owner unpack(uint32_t page) { return {page >> 3U, static_cast<PageKind>(page & 3U)}; }

  Run* find(uint64_t pfn) {
    if (std::exchange(recent_number_, pfn / kRunPages) == pfn / kRunPages) return recent_;
    const std::unique_ptr<Run>* slot = runs_.find(pfn / kRunPages);
    return recent_ = slot != nullptr ? slot->get() : nullptr;
  }

  // Null if the ceiling leaves no room.
  Run* add_run(uint64_t pfn);
  void note_emptied(Run& run, uint64_t pfn);
  void drop_empty_runs();

  size_t most_runs_;
  FlatMap<std::unique_ptr<Run>> runs_;
  // The kernel hands out the frames that were freed last, so a run that has emptied is kept for a while.
  std::vector<uint64_t> emptied_;
  uint64_t recent_number_ = UINT64_MAX;
  Run* recent_ = nullptr;
};

}  // namespace kerntop
