#include "collectors/tracefs/stream_collector.hpp"

#include "base/units.hpp"
#include "collectors/probes/hook_costs.hpp"

namespace kerntop {

StreamCollector::StreamCollector(Kernel& kernel, IoLedger* io, MemoryLedger* memory)
    : capture_(kernel.capture()),
      decoder_(io, memory),
      pipes_(kernel.tracefs(), decoder_, capture_.buffer_bytes),
      tasks_(kernel.tasks()) {}

int64_t StreamCollector::patience_ns() const { return 100 * kMillisecond; }

TraceInstance& StreamCollector::add_filtered_instance() {
  TraceInstance& instance = pipes_.add_instance();
  if (!capture_.names_tasks()) return instance;
  instance.write("options/event-fork", "1");
  const std::vector<int32_t> pids =
      capture_.command_pid != 0 ? std::vector{capture_.command_pid} : capture_.filter.pids;
  // A thread that starts between the listing and the filter inherits nothing, so list until none is new.
  std::vector<int32_t> listed;
  for (int attempt = 0; attempt < 8; ++attempt) {
    tasks_.sync();
    const std::vector<int32_t> tids = tasks_.table().global_tids(pids);
    if (attempt > 0 && std::includes(listed.begin(), listed.end(), tids.begin(), tids.end())) break;
    // An empty list would let every task through. The idle task makes no system calls.
    std::string text = tids.empty() ? "0\n" : "";
    for (const int32_t tid : tids) text += fmt::format("{}\n", tid);
    instance.write("set_event_pid", text);
    listed = tids;
  }
  return instance;
}

void StreamCollector::drain(int64_t until_ns) {
  tasks_.sync();
  decoder_.recheck_tasks();
  pipes_.drain(until_ns);
}

int64_t StreamCollector::assess(int64_t tick_ns, Health& health, const char* advice) {
  if (const std::string caveat = tasks_.caveat(); !caveat.empty()) health.degrade(caveat);
  const int64_t lost = pipes_.take_lost();
  const int64_t cost_ns = (decoder_.take_event_count() + lost) * hook_cost::kTraceEventNs;
  const int64_t interval_ns = tick_ns - std::exchange(assessed_ns_, tick_ns);
  hook_ns_ += cost_ns;
  if (cost_ns > interval_ns / 20)
    health.note =
        fmt::format("streaming costs about {} of a CPU; {}", format_percent(cost_ns, interval_ns), advice);
  return lost;
}

}  // namespace kerntop
