// Processes that keep a CPU busy.
#include <map>

#include "collectors/resources/hot_spots.hpp"
#include "collectors/resources/round.hpp"

namespace kerntop {
namespace {

// Of a CPU. A thread that never sleeps still gives way to others now and then.
constexpr Value kBusyPercent = 75;
constexpr size_t kMostBusyProcesses = 3;
constexpr size_t kMostBusyThreads = 4;

struct Burner {
  uint64_t process = 0;
  bool kernel_thread = false;
  Value run_ns = 0;
  Value user_ns = 0;
  Value system_ns = 0;
  std::vector<uint64_t> threads;
};

// What the threads that were running at both ends of the round did in it. The first round goes by their whole
// lives, to have samples for the first frame.
std::vector<Burner> find_burners(const Round& round) {
  FlatMap<census_thread> before;
  for (const census_thread& thread :
       round.before != nullptr ? round.before->running : std::vector<census_thread>())
    before[thread.key] = thread;
  std::map<uint64_t, Burner> by_process;
  for (const census_thread& thread : round.census.running) {
    if (round.before != nullptr && before.find(thread.key) == nullptr) continue;
    const census_thread& earlier = before[thread.key];
    Burner& burner = by_process.try_emplace(thread.process, Burner{thread.process, thread.kernel_thread != 0})
                         .first->second;
    burner.run_ns += static_cast<Value>(thread.run_ns - earlier.run_ns);
    burner.user_ns += static_cast<Value>(thread.user_ns - earlier.user_ns);
    burner.system_ns += static_cast<Value>(thread.system_ns - earlier.system_ns);
    burner.threads.push_back(thread.key);
  }
  constexpr int64_t kLeastLifeNs = 200 * kMillisecond;
  const int64_t span_ns =
      round.before != nullptr ? round.census.time_ns - round.before->time_ns : kLeastLifeNs;
  std::vector<Burner> burners;
  for (auto& [key, burner] : by_process) {
    const auto who = burner.run_ns * 100 >= span_ns * kBusyPercent ? round.who(key) : std::nullopt;
    if (who && who->watched) burners.push_back(std::move(burner));
  }
  std::ranges::sort(burners, std::greater(), &Burner::run_ns);
  burners.resize(std::min(burners.size(), kMostBusyProcesses));
  return burners;
}

HotSpots::Target target_of(const Round& round, const Burner& burner) {
  HotSpots::Target target{burner.process, round.pid_of(burner.process), {}, burner.kernel_thread};
  for (const uint64_t key : burner.threads) {
    const auto thread = round.table.by_key(round.table.current_key(key));
    if (thread && thread->task.thread->tid != 0 && target.tids.size() < kMostBusyThreads)
      target.tids.push_back(thread->task.thread->tid);
  }
  return target;
}

class BusyProcesses : public Watch {
 public:
  explicit BusyProcesses(Kernel& kernel) : hot_spots_(kernel, HotSpots::Of::cpu_time) {}

  void look(Round& round) override {
    const std::vector<Burner> burners = find_burners(round);
    std::vector<HotSpots::Target> targets;
    targets.reserve(burners.size());
    for (const Burner& burner : burners) targets.push_back(target_of(round, burner));
    hot_spots_.ask(std::move(targets));
    if (round.before == nullptr) return;
    for (const Burner& burner : burners) {
      Concern& concern = round.raise(concern_type::kBusy, burner.process, "");
      concern.set("percent", burner.run_ns * 100 / (round.census.time_ns - round.before->time_ns));
      const Value ticked_ns = burner.user_ns + burner.system_ns;
      const Value kernel_percent = ticked_ns > 0 ? burner.system_ns * 100 / ticked_ns : 0;
      if (ticked_ns > 0) concern.set("kernel_percent", kernel_percent);
      concern.involve(round.who(burner.process), role::kUser, burner.run_ns);
      if (const HotSpot* spot = hot_spots_.find(burner.process, round.deadline_ns))
        (ticked_ns > 0 ? spot->checked_against(kernel_percent) : *spot).describe(concern);
    }
  }

 private:
  HotSpots hot_spots_;
};

}  // namespace

std::unique_ptr<Watch> watch_busy_processes(Kernel& kernel) {
  return std::make_unique<BusyProcesses>(kernel);
}

}  // namespace kerntop
