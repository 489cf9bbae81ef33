#include "collectors/tracefs/stream_collector.hpp"

#include "base/units.hpp"
#include "collectors/loading/hook_costs.hpp"
#include "collectors/tracefs/tracefs.hpp"

namespace kerntop {

StreamCollector::StreamCollector(Kernel& kernel)
    : capture_(kernel.capture()),
      pipes_(kernel.part<Tracefs>(), decoder_, capture_.buffer_bytes),
      tasks_(kernel.tasks()) {}

int64_t StreamCollector::patience_ns() const { return 100 * kMillisecond; }

TraceInstance& StreamCollector::add_filtered_instance() {
  TraceInstance& instance = pipes_.add_instance();
  if (!capture_.names_tasks()) return instance;
  filtered_ = &instance;
  follow_named_tasks();
  return instance;
}

bool StreamCollector::follow_helper(std::string comm) {
  helper_ = std::move(comm);
  if (!follow_new_helper()) helper_.clear();
  return !helper_.empty();
}

// False if it is not running. A change of the kernel's settings can start it anew.
bool StreamCollector::follow_new_helper() {
  const std::vector<int32_t> tids = tasks_.table().global_tids(helper_);
  if (!std::ranges::includes(listed_, tids)) follow_named_tasks();
  return !tids.empty();
}

std::vector<int32_t> StreamCollector::named_tids() {
  tasks_.sync();
  std::vector<int32_t> tids = tasks_.table().global_tids(
      capture_.command_pid != 0 ? std::vector{capture_.command_pid} : capture_.filter.pids);
  if (helper_.empty()) return tids;
  std::vector<int32_t> all;
  std::ranges::set_union(tids, tasks_.table().global_tids(helper_), std::back_inserter(all));
  return all;
}

// A thread that starts between the listing and the filter inherits nothing, so list until none is new.
void StreamCollector::follow_named_tasks() {
  for (int attempt = 0; attempt < 8; ++attempt) {
    const std::vector<int32_t> tids = named_tids();
    if (attempt > 0 && std::includes(listed_.begin(), listed_.end(), tids.begin(), tids.end())) break;
    filtered_->follow(tids);
    listed_ = tids;
  }
}

// The kernel's list changes as tasks come and go, but a listed thread leaves it only after it has exited.
bool StreamCollector::still_follows() {
  // /proc tells of an exit too late for this.
  if (filtered_ == nullptr || !tasks_.caveat().empty()) return true;
  const std::vector<int32_t> followed = filtered_->followed();
  if (std::includes(followed.begin(), followed.end(), listed_.begin(), listed_.end())) return true;
  const std::vector<int32_t> alive = named_tids();
  std::erase_if(listed_, [&](int32_t tid) { return !std::binary_search(alive.begin(), alive.end(), tid); });
  return std::includes(followed.begin(), followed.end(), listed_.begin(), listed_.end());
}

void StreamCollector::drain(int64_t until_ns) {
  tasks_.sync();
  decoder_.recheck_tasks();
  pipes_.drain(until_ns);
}

bool StreamCollector::assess(int64_t tick_ns, Health& health, const char* overflow, const char* advice) {
  if (const std::string caveat = tasks_.caveat(); !caveat.empty()) health.degrade(caveat);
  std::string meddling;
  try {
    meddling = pipes_.restore();
    if (!still_follows()) {
      meddling = "changed set_event_pid in";
      follow_named_tasks();
    }
    if (!helper_.empty()) follow_new_helper();
  } catch (const Failure& failure) {
    // The pipes are open already, so counting goes on without a spare descriptor.
    health.degrade(fmt::format("events may be missing: {}", failure.what()));
  }
  const int64_t lost = pipes_.take_lost();
  health.lost += lost;
  if (!meddling.empty()) {
    health.degrade(fmt::format(
        "another tool {} kerntop's tracefs instance, so events are missing; it has been restored", meddling));
  } else if (lost > 0) {
    health.degrade(overflow);
  }
  const int64_t cost_ns = hook_cost::of(decoder_.take_event_count() + lost, PRICE_OF_TRACE_EVENT);
  const int64_t interval_ns = tick_ns - std::exchange(assessed_ns_, tick_ns);
  hook_ns_ += cost_ns;
  if (cost_ns > interval_ns / 20)
    health.note =
        fmt::format("streaming costs about {} of a CPU; {}", format_percent(cost_ns, interval_ns), advice);
  return lost == 0 && meddling.empty();
}

}  // namespace kerntop
