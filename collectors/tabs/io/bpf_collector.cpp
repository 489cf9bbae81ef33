#include <sys/syscall.h>

#include "bpf/io/io.h"
#include "bpf/tasks/files.h"

#include "bpf/io.skel.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/loading/alternating_table.hpp"
#include "collectors/loading/hook_costs.hpp"
#include "collectors/tabs/io/calls.hpp"
#include "collectors/tabs/io/tab.hpp"
#include "collectors/tasks/attribution.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

using Numbers = std::array<uint16_t, kIoCalls.size()>;

// In the order of kIoCalls.
constexpr Numbers kNative{SYS_read,   SYS_write,  SYS_pread64, SYS_pwrite64, SYS_readv,
                          SYS_writev, SYS_preadv, SYS_pwritev, SYS_preadv2,  SYS_pwritev2};
#if defined(__x86_64__)
constexpr std::optional<Numbers> k32Bit = Numbers{3, 4, 180, 181, 145, 146, 333, 334, 378, 379};
#elif defined(__aarch64__)
constexpr std::optional<Numbers> k32Bit = Numbers{3, 4, 180, 181, 145, 146, 361, 362, 392, 393};
#else
constexpr std::optional<Numbers> k32Bit;
#endif

class BpfIoCollector : public Collector {
 public:
  explicit BpfIoCollector(Kernel& kernel) : tasks_(kernel.bpf_tasks()), attribution_(tasks_.table()) {
    if (!k32Bit) fail("--io-source bpf knows only x86-64's and arm64's registers; use --io-source tracefs");
    if (!tasks_.btf().has_tracepoint("sys_enter")) fail("this kernel has no system call tracepoints");
    std::vector<io_key> reserved;
    for (uint32_t call = 0; call < kIoCalls.size(); ++call) {
      const auto entry = static_cast<uint8_t>((call + 1) | (kIoCalls.at(call).vector ? CALL_VECTOR : 0));
      bpf_->rodata->calls[0][kNative.at(call)] = entry;
      bpf_->rodata->calls[1][k32Bit->at(call)] = entry;
      reserved.insert(reserved.end(), {{0, 0, call + 1, 0}, {0, 0, call + 1, 1}});
    }
    bpf_->rodata->loaded_ns = static_cast<uint64_t>(monotonic_ns());
    const std::lock_guard turn(kernel.loading());
    tasks_.launch(bpf_);
    table_.emplace(bpf_->maps.table, kernel.table_entries() * 4, reserved);
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    bool synced = false;
    table_->take([&](const io_key& key, const io_totals& totals) {
      if (!std::exchange(synced, true)) tasks_.sync();
      const auto task = totals.calls != 0 ? attribution_.task(key.task) : std::nullopt;
      if (!task) return;
      const bool overflow = key.task == 0;
      const auto value = [](uint64_t sum) { return static_cast<Value>(std::min<uint64_t>(sum, INT64_MAX)); };
      add_io_fact(
          into, *task, key.call - 1, overflow && key.error != 0 ? other_label() : error_label(key.error),
          overflow ? other_label() : tasks_.names().file(key.file),
          {value(totals.calls), value(totals.requested_bytes), value(totals.bytes), value(totals.wait_ns)});
      hook_ns_ += hook_cost::of(value(totals.calls), PRICE_OF_BPF_CALL);
      if (!overflow && tasks_.names().lacks(key.file))
        report_lost(into.health(), 1,
                    "files came faster than their names could be read, so some are [unknown]");
      if (overflow) into.health().note = "some calls found no room and are under [other]; raise --table-size";
    });
    attribution_.announce_changes(into);
    report_lost(into.health(), bpf_.take_lost(),
                "the kernel skipped some hooks or names, so counts may be a little low");
    return tick_ns;
  }

  int64_t take_hook_ns() override { return std::exchange(hook_ns_, 0); }

 private:
  BpfTasks& tasks_;
  Attribution attribution_;
  Bpf<io_bpf> bpf_{tasks_.btf()};
  std::optional<AlternatingTable<io_key, io_totals>> table_;
  int64_t hook_ns_ = 0;
};

}  // namespace

std::unique_ptr<Collector> make_bpf_io_collector(Kernel& kernel) {
  return std::make_unique<BpfIoCollector>(kernel);
}

}  // namespace kerntop
