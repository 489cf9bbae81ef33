#include "base/units.hpp"
#include "collectors/stacks/kernel_names.hpp"
#include "collectors/tabs/memory/events.hpp"
#include "collectors/tabs/memory/module_areas.hpp"
#include "collectors/tabs/memory/tab.hpp"
#include "collectors/tracefs/stream_collector.hpp"

namespace kerntop {
namespace {

Value image_bytes(const std::string& module) {
  return number_after(read_file("/sys/module/" + module + "/coresize").value_or(""), "").value_or(0);
}

class MemoryCollector : public StreamCollector {
 public:
  explicit MemoryCollector(Kernel& kernel)
      : StreamCollector(kernel),
        ledger_(tasks_, page_bytes(), capture_.page_limit_bytes, capture_.watches_all()) {
    decoder_.add(events_);
    TraceInstance& own = add_filtered_instance();
    // Anyone may free a watched page, or move it to the LRU list.
    // Stacks are taken of all of a buffer's events, so those that need none go there too.
    TraceInstance& anyone = capture_.names_tasks() || capture_.memory.stacks ? pipes_.add_instance() : own;
    if (capture_.memory.stacks) record_stacks(kernel.part<KernelNames>(), own);
    if (!pipes_.enable(anyone, "kmem/mm_page_free") || !pipes_.enable(own, "kmem/mm_page_alloc"))
      fail("this kernel has no page allocator events");
    pipes_.enable(capture_.names_tasks() ? own : anyone, "filemap/mm_filemap_add_to_page_cache");
    pipes_.enable(anyone, "pagemap/mm_lru_insertion", "flags & 16 && !(flags & 10)");
    for (const char* event :
         {"migrate/mm_migrate_pages_start", "migrate/mm_migrate_pages", "migrate/remove_migration_pte",
          "thp/remove_migration_pmd", "huge_memory/mm_collapse_huge_page_isolate",
          "huge_memory/mm_collapse_huge_page", "huge_memory/mm_khugepaged_collapse_file"}) {
      pipes_.enable(anyone, event);
    }
    // A filter finds its huge pages too, but every allocation on the machine has to pass it.
    if (capture_.names_tasks() && !follow_helper("khugepaged"))
      pipes_.enable(anyone, "kmem/mm_page_alloc", "order > 0 && comm == \"khugepaged\"");
    has_modules_ = pipes_.enable(own, "module/module_load");
    if (has_modules_) {
      bool sees_calls = false;
      for (const std::string call : {"init_module", "finit_module"}) {
        sees_calls = pipes_.enable(own, "syscalls/sys_enter_" + call) &&
                     pipes_.enable(own, "syscalls/sys_exit_" + call);
      }
      if (!sees_calls) pipes_.enable(own, "module/module_put");
      scan_areas({});
    }
    pipes_.start();
  }

  void poll() override {
    StreamCollector::poll();
    if (ledger_.has_finished_loads()) scan_areas(ledger_.take_loads());
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    drain(tick_ns);
    if (has_modules_) {
      const auto loads = ledger_.take_loads();
      const bool overdue = tick_ns - scanned_ns_ > 10 * kSecond || hotplug_count() != hotplug_count_;
      if (!loads.empty() || (areas_.follows_any() && overdue)) scan_areas(loads);
    }
    ledger_.take(into);
    if (names_ != nullptr) {
      if (const int64_t count = hotplug_count(); std::exchange(named_hotplug_count_, count) != count)
        events_.forget_symbols();
      if (const std::string caveat = names_->caveat(); !caveat.empty()) into.health().degrade(caveat);
    }
    constexpr const char* kInexact =
        "events were lost, so held memory is inexact; if the trace buffer overflowed, restart with -p or a "
        "larger --buffer-size";
    // A missed allocation or free stays wrong for as long as the page is in use.
    ever_lost_ =
        !assess(tick_ns, into.health(), kInexact, "narrow it with -p, or stop the tab") || ever_lost_;
    if (ever_lost_) into.health().degrade(kInexact);
    if (blind_to_vmalloc_)
      into.health().degrade("modules' vmalloc memory is missing, because /proc/vmallocinfo cannot be read");
    return tick_ns;
  }

 private:
  void record_stacks(KernelNames& names, TraceInstance& instance) {
    names_ = &names;
    events_.use_stacks([&names](std::span<const uint64_t> addresses) {
      kernel_stack stack{};
      std::ranges::copy(addresses.first(std::min<size_t>(addresses.size(), STACK_DEPTH)), stack.frames);
      return names.stack(stack)->texts("frames");
    });
    pipes_.record_stacks(instance);
  }

  void scan_areas(const std::vector<MemoryLedger::Load>& loads) {
    hotplug_count_ = hotplug_count();
    const auto areas = read_file("/proc/vmallocinfo");
    scanned_ns_ = monotonic_ns();
    blind_to_vmalloc_ = blind_to_vmalloc_ || (!areas && !loads.empty());
    for (const auto& [account, bytes] :
         areas_.update(areas.value_or(""), scanned_ns_, page_bytes(), loads, image_bytes))
      ledger_.set_vmalloc_bytes(account, bytes);
  }

  MemoryLedger ledger_;
  MemoryEvents events_{ledger_};
  KernelNames* names_ = nullptr;
  int64_t named_hotplug_count_ = 0;
  ModuleAreas areas_;
  int64_t scanned_ns_ = 0;
  int64_t hotplug_count_ = 0;
  bool has_modules_ = false;
  bool ever_lost_ = false;
  bool blind_to_vmalloc_ = false;
};

}  // namespace

std::unique_ptr<Collector> make_memory_collector(Kernel& kernel) {
  return std::make_unique<MemoryCollector>(kernel);
}

}  // namespace kerntop
