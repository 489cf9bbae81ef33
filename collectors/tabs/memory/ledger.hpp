#pragma once

#include "collectors/tabs/memory/page_owners.hpp"
#include "collectors/tasks/task_table.hpp"
#include "model/builder.hpp"

namespace kerntop {

// Credits pages to the process or the loading module that allocated them, until anyone frees them.
// Events come in time order.
class MemoryLedger {
 public:
  // Stands for the allocations of interrupt handlers.
  static constexpr int32_t kInterrupt = 0;
  static constexpr uint64_t kLargestOrder = 13;
  static constexpr uint64_t kFailedAllocation = UINT64_MAX;

  // A module's load. Its account lasts while it holds anything, and at least until the next take().
  struct Load {
    uint32_t account;
    std::string module;
    int64_t began_ns;
    Value init_bytes;  // pages seen allocated while its own code ran
    bool finished;
  };

  MemoryLedger(TaskSource& tasks, int64_t page_size, int64_t limit_bytes, bool count_interrupts);
  MemoryLedger(const MemoryLedger&) = delete;
  MemoryLedger& operator=(const MemoryLedger&) = delete;
  ~MemoryLedger();

  // The task table may have changed.
  void recheck_tasks() { ++epoch_; }

  void allocate(int32_t tid, int64_t time_ns, uint64_t pfn, uint64_t order, PageKind kind);
  // Books pages that have just been allocated to the stack that did it, as an account of its own.
  void assign_site(uint64_t pfn, uint64_t order, const LabelPtr& stack);
  void prefetch(uint64_t pfn) { owners_.prefetch(pfn); }
  void free(uint64_t pfn, uint64_t order);
  void mark_as_file(uint64_t pfn);

  [[nodiscard]] Value page_size() const { return page_size_; }
  PageOwners::Owner owner_of(uint64_t pfn) { return owners_.owner_of(pfn); }
  // Counts pages as allocated by that owner, if there is one.
  void credit(PageOwners::Owner owner, uint64_t pfn, uint64_t pages);
  // The contents of pages have moved to frames that nobody owns.
  void move(uint64_t from_pfn, uint64_t to_pfn, uint64_t order);
  // They have moved, and no event says where.
  void lose_track(uint64_t pfn, uint64_t order);

  void begin_load(int32_t tid, int64_t time_ns);
  void name_load(int32_t tid, int64_t time_ns, const std::string& module);
  // Given a module's name, ends only a load of that module.
  void end_load(int32_t tid, const std::string& module = {});

  // Named loads that are under way, and those that have finished since the last call.
  std::vector<Load> take_loads();
  [[nodiscard]] bool has_finished_loads() const { return !finished_loads_.empty(); }
  // What the module has in vmalloc areas. Page events show only a part of that.
  void set_vmalloc_bytes(uint32_t account, Value bytes);

  void take(SnapshotBuilder& into);

 private:
  struct Account {
    Task task;  // without a process, the account is free
    LabelPtr module;
    LabelPtr stack;
    std::array<Value, kPageKinds> bytes{};
    Value vmalloc_area_bytes = 0;
    Value peak_bytes = 0;
    Value allocated_bytes = 0;
    Value freed_bytes = 0;
    Value rss_bytes = 0;
    Value earlier_rss_bytes = 0;
    Value peak_rss_bytes = kUnknown;
    int64_t load_began_ns = 0;
    Value allocated_before_init = 0;
    Value allocated_ever = 0;
    bool loading = false;
    bool news = false;

    [[nodiscard]] Value kernel_bytes() const { return bytes[2] + std::max(bytes[3], vmalloc_area_bytes); }
    [[nodiscard]] Value held_bytes() const { return bytes[0] + bytes[1] + kernel_bytes(); }
  };

  struct Thread {
    uint64_t epoch = 0;
    int64_t watched_since_ns = 0;
    int64_t tid_reused_ns = 0;
    uint32_t account = 0;  // 0 if not watched
  };

  uint32_t open_account(const Task& task);
  static uint64_t site_key(const Account& account, const Label& stack);
  uint32_t account_of(const Task& task);
  Thread& resolve(int32_t tid, int64_t time_ns);
  uint32_t payer(int32_t tid, int64_t time_ns);
  void close_account(uint32_t index);
  [[nodiscard]] Load describe_load(uint32_t index) const;
  void release(uint64_t pfn);
  bool read_sizes();
  void merge_smallest_exited();
  void report_doubts(Health& health, Value all_held_bytes);

  TaskSource& tasks_;
  Value page_size_;
  int64_t limit_bytes_;
  bool count_interrupts_;
  PageOwners owners_;
  std::vector<Account> accounts_{1};
  std::vector<uint32_t> free_accounts_;
  FlatMap<uint32_t> by_process_;
  FlatMap<uint32_t> by_site_;
  FlatMap<Thread> threads_;
  FlatMap<uint32_t> loads_;  // by tid
  std::vector<Load> finished_loads_;
  uint64_t epoch_ = 1;
  int64_t untracked_pages_ = 0;
  Value moved_unseen_bytes_ = 0;
  bool hit_ceiling_ = false;
};

}  // namespace kerntop
