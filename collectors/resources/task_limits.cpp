// The limits on the number of tasks: a cgroup's, a user's and the machine's.
#include <sys/syscall.h>

#include <map>

#include "collectors/kernel/kernel.hpp"
#include "collectors/machine/figures.hpp"
#include "collectors/resources/round.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

// A daemon sets a limit below this to what it has, so as never to start another task.
constexpr Value kLeastTaskLimit = 8;
// A fork that was refused this long ago still counts, since programs pause before they try again.
constexpr int64_t kRefusedForkNs = 20 * kSecond;

using Belongs = std::function<bool(const census_process&)>;

bool is_refused_fork(const Refusal& refusal) {
  return refusal.key.error == EAGAIN && refusal.key.call != SYS_io_setup;
}

// A process answers for its threads, and for its children, the dead ones too.
void involve_task_users(Round& round, Concern& concern, const Belongs& belongs) {
  FlatMap<Value> tasks;
  int64_t zombies = 0;
  for (const census_process& process : round.census.processes) {
    if (!belongs(process)) continue;
    zombies += process.zombie;
    tasks[process.key] += process.threads;
    if (const census_process* parent = round.census.find(process.parent);
        parent != nullptr && process.threads == 1 && (belongs(*parent) || process.zombie != 0))
      ++tasks[parent->key];
  }
  concern.set("zombies", zombies);
  round.involve_users(concern, [&](const census_process& process) {
    const Value* count = tasks.find(process.key);
    return count != nullptr ? *count : 0;
  });
}

class TaskLimits : public Watch {
 public:
  void look(Round& round) override {
    measure_cgroups(round);
    measure_users(round);
    measure_machine(round);
  }

 private:
  struct Group {
    nearest_limit pids{};
    bool ever_refused = false;
  };

  void measure_cgroups(Round& round) {
    std::map<uint64_t, Group> groups;
    for (const census_process& process : round.census.processes) {
      if (process.pids.cgroup == 0) continue;
      Group& group = groups[process.pids.cgroup];
      group.pids = process.pids;
      group.ever_refused = group.ever_refused || process.refused_forks > 0;
      const census_process* before = round.before != nullptr ? round.before->find(process.key) : nullptr;
      // A process that has moved brings the count of another cgroup.
      const bool stayed =
          before != nullptr && (before->pids.cgroup == process.pids.cgroup || before->pids.cgroup == 0);
      if (stayed && process.refused_forks > before->refused_forks)
        refused_ns_[process.pids.cgroup] = round.census.time_ns;
    }
    refused_ns_.erase_if([&](int64_t time_ns) { return round.census.time_ns - time_ns > kRefusedForkNs; });
    for (const auto& [key, group] : groups) measure_cgroup(round, group);
  }

  void measure_cgroup(Round& round, const Group& group) {
    const auto used = static_cast<Value>(group.pids.used);
    const auto limit = static_cast<Value>(group.pids.limit);
    const bool refusing =
        refused_ns_.find(group.pids.cgroup) != nullptr || (group.ever_refused && used >= limit);
    if (!refusing && (limit < kLeastTaskLimit || !is_near(used, limit))) return;
    const LabelPtr cgroup = round.kernel.bpf_tasks().names().cgroup(group.pids.cgroup);
    const Belongs belongs = [&](const census_process& process) {
      return process.pids.cgroup == group.pids.cgroup;
    };
    const auto explains = [&](const Refusal& refusal) {
      const LabelPtr& own = refusal.who.task.cgroup;
      return is_refused_fork(refusal) &&
             (belongs(refusal.process) || (own && (own->name + "/").starts_with(cgroup->name + "/")));
    };
    if (Concern* concern = round.measure(
            {resource::kCgroupTasks, cgroup->key, cgroup->name, used, limit, explains, refusing}))
      involve_task_users(round, *concern, belongs);
  }

  // Each process has a limit of its own on the tasks of its user. Root is exempt.
  static void measure_users(Round& round) {
    std::map<uint32_t, Value> tasks;
    for (const census_process& process : round.census.processes) {
      if (process.uid != 0) tasks[process.uid] += process.threads;
    }
    std::map<uint32_t, Value> limits;
    for (const census_process& process : round.census.processes) {
      const auto limit = static_cast<Value>(process.task_limit);
      // One that is far beyond its limit was put there on purpose, or counts in a user namespace of its own.
      if (process.uid == 0 || limit < kLeastTaskLimit || !is_near(tasks[process.uid], limit) ||
          tasks[process.uid] / 2 > limit)
        continue;
      Value& least = limits.try_emplace(process.uid, limit).first->second;
      least = std::min(least, limit);
    }
    for (const auto& entry : limits) {
      const uint32_t uid = entry.first;
      const Belongs belongs = [&](const census_process& process) { return process.uid == uid; };
      const auto explains = [&](const Refusal& refusal) {
        return is_refused_fork(refusal) && belongs(refusal.process);
      };
      if (Concern* concern = round.measure(
              {resource::kUserTasks, uid, std::to_string(uid), tasks[uid], entry.second, explains}))
        involve_task_users(round, *concern, belongs);
    }
  }

  static void measure_machine(Round& round) {
    // Once the numbers have wrapped, the lowest are not given out again.
    constexpr Value kReservedPids = 300;
    const Value threads = MachineFigures::threads_in(read_file("/proc/loadavg").value_or(""));
    const auto measure = [&](std::string_view what, Value used, Value limit) {
      if (Concern* concern =
              round.measure({what, 0, "", used, limit, is_refused_fork, limit > 0 && used >= limit}))
        involve_task_users(round, *concern, [](const census_process& /*process*/) { return true; });
    };
    measure(resource::kThreads, threads, number_in("/proc/sys/kernel/threads-max"));
    // Since Linux 6.14, each pid namespace has a limit of its own.
    if (round.kernel.bpf_tasks().in_pid_namespace()) return;
    const Value most_pids = number_in("/proc/sys/kernel/pid_max");
    const auto low = std::ranges::count_if(
        round.census.processes, [](const census_process& each) { return each.pid < kReservedPids; });
    Value in_processes = 0;
    for (const census_process& process : round.census.processes) in_processes += process.threads;
    measure(resource::kPids, in_processes - low, most_pids - kReservedPids);
  }

  FlatMap<int64_t> refused_ns_;  // by the cgroup that sets the limit
};

}  // namespace

std::unique_ptr<Watch> watch_task_limits(Kernel& /*kernel*/) { return std::make_unique<TaskLimits>(); }

}  // namespace kerntop
