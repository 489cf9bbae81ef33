#include "collectors/probes/counter_growth.hpp"

namespace kerntop {

CounterGrowth::CounterGrowth(BpfTasks& tasks) : tasks_(tasks) { take(); }

FlatMap<CounterGrowth::Counts> CounterGrowth::take() {
  const int64_t previous_ns = std::exchange(read_ns_, monotonic_ns());
  FlatMap<counter_record> earlier = std::exchange(readings_, {});
  FlatMap<Counts> grown;
  tasks_.read_counters([&](const counter_record& record) {
    readings_[record.key] = record;
    const counter_record* before = earlier.find(record.key);
    // One that has only just become watched did the most of it earlier.
    if (before == nullptr && static_cast<int64_t>(record.start_ns) < previous_ns) return;
    Counts counts{};
    for (size_t counter = 0; counter < counts.size(); ++counter) {
      const uint64_t count = record.counts[counter];
      counts[counter] = count == UINT64_MAX
                            ? kUnknown
                            : static_cast<Value>(count - (before != nullptr ? before->counts[counter] : 0));
    }
    if (std::ranges::any_of(counts, [](Value count) { return count > 0; })) grown[record.key] = counts;
  });
  tasks_.sync();
  return grown;
}

}  // namespace kerntop
