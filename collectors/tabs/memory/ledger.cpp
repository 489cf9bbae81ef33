#include "collectors/tabs/memory/ledger.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace kerntop {

MemoryLedger::MemoryLedger(TaskSource& tasks, int64_t page_size, int64_t limit_bytes, bool count_interrupts)
    : tasks_(tasks),
      page_size_(page_size),
      limit_bytes_(limit_bytes),
      count_interrupts_(count_interrupts),
      owners_(static_cast<size_t>(limit_bytes / page_size) / PageOwners::kRunPages) {
  tasks_.table().keep_obituaries(true);
}

MemoryLedger::~MemoryLedger() { tasks_.table().keep_obituaries(false); }

uint32_t MemoryLedger::open_account(const Task& task) {
  if (free_accounts_.empty()) {
    free_accounts_.push_back(static_cast<uint32_t>(accounts_.size()));
    accounts_.emplace_back();
  }
  const uint32_t index = free_accounts_.back();
  free_accounts_.pop_back();
  accounts_[index].task = task;
  accounts_[index].task.thread = nullptr;
  return index;
}

uint32_t MemoryLedger::account_of(const Task& task) {
  const auto [index, created] = by_process_.insert(task.process->key);
  if (created) *index = open_account(task);
  return *index;
}

void MemoryLedger::close_account(uint32_t index) {
  const uint64_t process = accounts_[index].task.process->key;
  if (const uint32_t* own = by_process_.find(process); own != nullptr && *own == index)
    by_process_.erase(process);
  if (const LabelPtr& stack = accounts_[index].stack) by_site_.erase(site_key(accounts_[index], *stack));
  accounts_[index] = {};
  free_accounts_.push_back(index);
}

MemoryLedger::Thread& MemoryLedger::resolve(int32_t tid, int64_t time_ns) {
  const ThreadInfo info =
      tid == kInterrupt ? ThreadInfo{interrupts_task(), count_interrupts_} : tasks_.resolve(tid, time_ns);
  const uint32_t* load = loads_.find(static_cast<uint32_t>(tid));
  Thread thread{epoch_, info.watched_since_ns, info.tid_reused_ns, 0};
  if (info.watched) thread.account = load != nullptr ? *load : account_of(info.task);
  return threads_[static_cast<uint32_t>(tid)] = thread;
}

inline uint32_t MemoryLedger::payer(int32_t tid, int64_t time_ns) {
  const Thread* thread = threads_.find(static_cast<uint32_t>(tid));
  if (thread == nullptr || thread->epoch != epoch_ || time_ns >= thread->tid_reused_ns)
    thread = &resolve(tid, time_ns);
  return time_ns >= thread->watched_since_ns ? thread->account : 0;
}

inline void MemoryLedger::release(uint64_t pfn) {
  const PageOwners::Owner owner = owners_.release(pfn);
  if (owner.account == 0) return;
  Account& account = accounts_[owner.account];
  account.bytes[static_cast<size_t>(owner.kind)] -= page_size_;
  account.freed_bytes += page_size_;
}

void MemoryLedger::allocate(int32_t tid, int64_t time_ns, uint64_t pfn, uint64_t order, PageKind kind) {
  if (pfn == kFailedAllocation || order > kLargestOrder) return;
  credit({payer(tid, time_ns), kind}, pfn, uint64_t{1} << order);
}

uint64_t MemoryLedger::site_key(const Account& account, const Label& stack) {
  return mix(mix(account.task.process->key, account.module ? account.module->key : 0), stack.key);
}

void MemoryLedger::assign_site(uint64_t pfn, uint64_t order, const LabelPtr& stack) {
  constexpr size_t kMostSites = 100'000;
  const PageOwners::Owner owner = order <= kLargestOrder ? owners_.owner_of(pfn) : PageOwners::Owner{};
  if (!stack || owner.account == 0 || accounts_[owner.account].stack) return;
  // What a loading module has in vmalloc is counted by its areas, which would count these pages again.
  if (accounts_[owner.account].loading &&
      (owner.kind == PageKind::vmalloc || !accounts_[owner.account].module))
    return;
  const uint64_t key = site_key(accounts_[owner.account], *stack);
  if (by_site_.find(key) == nullptr) {
    if (by_site_.size() >= kMostSites) return;
    const uint32_t opened = by_site_[key] = open_account(Task(accounts_[owner.account].task));
    accounts_[opened].module = accounts_[owner.account].module;
    accounts_[opened].stack = stack;
  }
  const uint32_t site = *by_site_.find(key);
  Account& from = accounts_[owner.account];
  Account& to = accounts_[site];
  const auto kind = static_cast<size_t>(owner.kind);
  for (uint64_t page = 0;
       page < uint64_t{1} << order && owners_.owner_of(pfn + page).account == owner.account; ++page) {
    owners_.release(pfn + page);
    owners_.assign(pfn + page, {site, owner.kind}, page != 0);
    from.bytes[kind] -= page_size_;
    to.bytes[kind] += page_size_;
    // The allocation may have been told with the frame before.
    if (from.allocated_bytes < page_size_) continue;
    from.allocated_bytes -= page_size_;
    from.allocated_ever += page_size_;
    to.allocated_bytes += page_size_;
  }
  to.peak_bytes = std::max(to.peak_bytes, to.held_bytes());
}

void MemoryLedger::credit(PageOwners::Owner owner, uint64_t pfn, uint64_t pages) {
  Account& account = accounts_[owner.account];
  for (uint64_t page = 0; page < pages; ++page) {
    // A page that still has an owner was freed unseen.
    release(pfn + page);
    if (!account.task.process) continue;
    account.allocated_bytes += page_size_;
    if (owners_.assign(pfn + page, owner, page != 0)) {
      account.bytes[static_cast<size_t>(owner.kind)] += page_size_;
    } else {
      ++untracked_pages_;
    }
  }
  account.peak_bytes = std::max(account.peak_bytes, account.held_bytes());
}

void MemoryLedger::move(uint64_t from_pfn, uint64_t to_pfn, uint64_t order) {
  for (uint64_t page = 0; page < uint64_t{1} << order; ++page) {
    // A migration that fails maps the old page again, which still has its owner.
    const PageOwners::Owner owner = owners_.owner_of(from_pfn + page);
    if (owner.account == 0 || owners_.owner_of(to_pfn + page).account != 0) continue;
    if (owners_.assign(to_pfn + page, owner, page != 0)) {
      owners_.release(from_pfn + page);
    } else {
      ++untracked_pages_;
    }
  }
}

void MemoryLedger::lose_track(uint64_t pfn, uint64_t order) {
  const PageOwners::Owner owner = owners_.owner_of(pfn);
  if (owner.account != 0 && (owner.kind == PageKind::anon || owner.kind == PageKind::file))
    moved_unseen_bytes_ += page_size_ << order;
}

void MemoryLedger::free(uint64_t pfn, uint64_t order) {
  if (order > kLargestOrder) return;
  for (uint64_t page = 0; page < uint64_t{1} << order; ++page) release(pfn + page);
}

void MemoryLedger::mark_as_file(uint64_t pfn) {
  owners_.reclassify(pfn, PageKind::file, [&](PageOwners::Owner owner) {
    accounts_[owner.account].bytes[static_cast<size_t>(owner.kind)] -= page_size_;
    accounts_[owner.account].bytes[static_cast<size_t>(PageKind::file)] += page_size_;
  });
}

// The load's account gets its module's name later. If it never does, it counts as the process's own.
void MemoryLedger::begin_load(int32_t tid, int64_t time_ns) {
  end_load(tid);
  const uint32_t loader = payer(tid, time_ns);
  if (loader == 0) return;
  const uint32_t index = open_account(Task(accounts_[loader].task));
  accounts_[index].loading = true;
  accounts_[index].load_began_ns = time_ns;
  loads_[static_cast<uint32_t>(tid)] = index;
  recheck_tasks();
}

void MemoryLedger::name_load(int32_t tid, int64_t time_ns, const std::string& module) {
  const uint32_t* load = loads_.find(static_cast<uint32_t>(tid));
  if (load == nullptr || accounts_[*load].module) begin_load(tid, time_ns);
  load = loads_.find(static_cast<uint32_t>(tid));
  if (load == nullptr) return;
  Account& account = accounts_[*load];
  account.module = named_label(module);
  account.allocated_before_init = account.allocated_ever + account.allocated_bytes;
}

MemoryLedger::Load MemoryLedger::describe_load(uint32_t index) const {
  const Account& account = accounts_[index];
  return {index, account.module->name, account.load_began_ns,
          account.allocated_ever + account.allocated_bytes - account.allocated_before_init, !account.loading};
}

void MemoryLedger::end_load(int32_t tid, const std::string& module) {
  const uint32_t* load = loads_.find(static_cast<uint32_t>(tid));
  if (load == nullptr) return;
  Account& account = accounts_[*load];
  if (!module.empty() && (!account.module || account.module->name != module)) return;
  account.loading = false;
  account.news = true;
  if (account.module) finished_loads_.push_back(describe_load(*load));
  loads_.erase(static_cast<uint32_t>(tid));
  recheck_tasks();
}

std::vector<MemoryLedger::Load> MemoryLedger::take_loads() {
  std::vector<Load> loads = std::exchange(finished_loads_, {});
  loads_.for_each([&](uint64_t /*tid*/, uint32_t index) {
    if (accounts_[index].module) loads.push_back(describe_load(index));
  });
  return loads;
}

void MemoryLedger::set_vmalloc_bytes(uint32_t account, Value bytes) {
  Account& module = accounts_[account];
  const Value before = module.held_bytes();
  module.vmalloc_area_bytes = bytes;
  (module.held_bytes() > before ? module.allocated_bytes : module.freed_bytes) +=
      std::abs(module.held_bytes() - before);
  module.peak_bytes = std::max(module.peak_bytes, module.held_bytes());
}

bool MemoryLedger::read_sizes() {
  for (Account& account : accounts_) account.earlier_rss_bytes = std::exchange(account.rss_bytes, 0);
  const auto sizes = tasks_.sizes();
  if (!sizes) return false;
  const auto note = [&](const Task& task, Value rss_bytes, Value peak_rss_bytes) {
    Account& account = accounts_[account_of(task)];
    account.task = task;
    account.task.thread = nullptr;
    account.rss_bytes = rss_bytes;
    account.peak_rss_bytes = std::max(account.peak_rss_bytes, peak_rss_bytes);
    account.news = true;
  };
  for (const TaskSource::Size& size : *sizes) note(size.task, size.rss_bytes, size.peak_rss_bytes);
  for (const Obituary& obituary : tasks_.table().take_obituaries())
    note(obituary.task, 0, obituary.peak_rss_bytes);
  return true;
}

// Exited processes can hold page cache and slab for as long as the machine runs.
void MemoryLedger::merge_smallest_exited() {
  constexpr size_t kKept = SnapshotBuilder::kKeptExited;
  std::vector<uint32_t> exited;
  for (uint32_t index = 1; index < accounts_.size(); ++index) {
    const Account& account = accounts_[index];
    if (account.task.process && account.task.process->exited && !account.module && !account.loading)
      exited.push_back(index);
  }
  if (exited.size() <= kKept + kKept / 4) return;
  std::nth_element(exited.begin(), exited.begin() + kKept, exited.end(), [&](uint32_t left, uint32_t right) {
    return accounts_[left].held_bytes() > accounts_[right].held_bytes();
  });
  const uint32_t other = account_of(Task::all(other_label()));
  for (const uint32_t index : std::span(exited).subspan(kKept)) {
    for (size_t kind = 0; kind < kPageKinds; ++kind)
      accounts_[other].bytes[kind] += accounts_[index].bytes[kind];
    accounts_[other].peak_bytes = std::max(accounts_[other].peak_bytes, accounts_[index].peak_bytes);
    close_account(index);
  }
  owners_.bequeath([&](uint32_t index) { return accounts_[index].task.process ? index : other; });
}

void MemoryLedger::take(SnapshotBuilder& into) {
  const bool knows_rss = read_sizes();
  tasks_.table().take_obituaries();
  finished_loads_.clear();
  Value all_held_bytes = 0;
  for (uint32_t index = 1; index < accounts_.size(); ++index) {
    Account& account = accounts_[index];
    if (!account.task.process) continue;
    if (auto latest = tasks_.table().process(account.task.process->key)) account.task = std::move(*latest);
    const Value held = account.held_bytes();
    const Value growth = account.rss_bytes - account.earlier_rss_bytes;
    all_held_bytes += held;
    const bool active =
        std::exchange(account.news, false) || account.allocated_bytes + account.freed_bytes > 0;
    if (active || held > 0 || growth != 0) {
      const std::array<NamedLabel, 2> labels{{{"module", account.module}, {"stack", account.stack}}};
      into.add_all(account.task, std::span(labels).first(account.stack ? 2 : 1),
                   std::initializer_list<NamedValue>{{"rss_bytes", knows_rss ? account.rss_bytes : kUnknown},
                                                     {"peak_rss_bytes", account.peak_rss_bytes},
                                                     {"held_bytes", held},
                                                     {"peak_held_bytes", account.peak_bytes},
                                                     {"anon_bytes", account.bytes[0]},
                                                     {"file_bytes", account.bytes[1]},
                                                     {"kernel_bytes", account.kernel_bytes()},
                                                     {"allocated_bytes", account.allocated_bytes},
                                                     {"freed_bytes", account.freed_bytes},
                                                     {"rss_growth_bytes", knows_rss ? growth : kUnknown}});
    }
    account.allocated_ever += std::exchange(account.allocated_bytes, 0);
    account.freed_bytes = 0;
    if (held == 0 && !account.loading &&
        (account.task.process->exited || account.load_began_ns != 0 || account.stack)) {
      into.announce(kProcess, account.task.process);
      close_account(index);
    }
  }
  merge_smallest_exited();
  threads_.clear();
  report_doubts(into.health(), all_held_bytes);
}

void MemoryLedger::report_doubts(Health& health, Value all_held_bytes) {
  constexpr Value kTrifle = 4 << 20U;
  if (moved_unseen_bytes_ > std::max(kTrifle, all_held_bytes / 100))
    health.degrade(
        "the kernel migrated unmapped pages, which no event follows, so held page cache is too low");
  health.lost += untracked_pages_;
  hit_ceiling_ = hit_ceiling_ || untracked_pages_ > 0;
  untracked_pages_ = 0;
  if (hit_ceiling_) {
    health.degrade(
        fmt::format("page ownership reached its ceiling of {}, so held memory is too low; raise --page-limit",
                    format_value(Unit::bytes, limit_bytes_)));
  }
}

}  // namespace kerntop
