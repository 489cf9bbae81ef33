#include "collectors/kernel/kernel.hpp"
#include "collectors/probes/counter_growth.hpp"
#include "collectors/tabs/io/tab.hpp"
#include "collectors/tasks/attribution.hpp"

namespace kerntop {
namespace {

// Stands in while the hooks are off. The kernel counts calls and bytes, but not which calls, errors or time.
class CountedIoCollector : public Collector {
 public:
  explicit CountedIoCollector(BpfTasks& tasks) : attribution_(tasks.table()), growth_(tasks) {}

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    growth_.take().for_each([&](uint64_t key, const CounterGrowth::Counts& counts) {
      const auto task = attribution_.task(key);
      if (!task || (counts[COUNTER_READS] == 0 && counts[COUNTER_WRITES] == 0)) return;
      into.add(*task, {{"syscall", unknown_label()}},
               {{"reads", counts[COUNTER_READS]},
                {"read_bytes", counts[COUNTER_READ_BYTES]},
                {"writes", counts[COUNTER_WRITES]},
                {"write_bytes", counts[COUNTER_WRITTEN_BYTES]},
                {"bytes", combine(Rule::sum, counts[COUNTER_READ_BYTES], counts[COUNTER_WRITTEN_BYTES])}});
    });
    attribution_.announce_changes(into);
    return tick_ns;
  }

 private:
  Attribution attribution_;
  CounterGrowth growth_;
};

}  // namespace

std::unique_ptr<Collector> make_counted_io_collector(Kernel& kernel) {
  if (!read_file("/proc/self/io")) fail("this kernel does not count each task's I/O");
  return std::make_unique<CountedIoCollector>(kernel.bpf_tasks());
}

}  // namespace kerntop
