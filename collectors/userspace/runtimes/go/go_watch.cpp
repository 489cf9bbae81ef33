#include "collectors/userspace/runtimes/go/go_watch.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/task_table.hpp"

namespace kerntop {
namespace {

// A Mutex goes to whoever has waited for a millisecond, so a wait of this length is no mere contention.
constexpr int64_t kStaysAfterNs = kSecond;
// From this age, a wait is watched to see whether it stays.
constexpr int64_t kSuspectAfterNs = 100 * kMillisecond;
// A program without such waits is read again no sooner, and all of them together get a 500th of a CPU.
constexpr int64_t kRoutineEveryNs = 5 * kSecond;
constexpr int64_t kRoutineRatio = 500;
// About what a reading costs.
constexpr int64_t kReadingCostNs = 3 * kMillisecond;
constexpr int64_t kGoroutineCostNs = 10'000;
// Of a program that has run since, an older reading says nothing.
constexpr int64_t kReadingLastsNs = 30 * kSecond;
constexpr int64_t kGoPatienceNs = 200 * kMillisecond;
// Processes that never run are looked for, and those that have ended forgotten, once in so many intervals.
constexpr uint64_t kCensusEvery = 64;

}  // namespace

GoWatch::GoWatch(Kernel& kernel) : table_(kernel.tasks().table()), jobs_(kernel.part<Helpers>()) {}

bool GoWatch::wants_sleepers() const { return updates_ % kCensusEvery < 2; }

void GoWatch::note(const ThreadTimes& times) {
  const Label& process = *times.task.process;
  if (process.pid == 0 || process.exited) return;
  // Go has set up its signals by the time that it starts a second thread.
  if (times.task.thread->tid != process.pid) {
    const uint32_t execs = table_.execs(process.key);
    if (const auto [known, is_new] = examined_.try_emplace(process.key, execs);
        is_new || std::exchange(known->second, execs) != execs) {
      programs_.erase(process.key);
      if (looks_like_go(process.pid)) programs_[process.key].task = times.task;
    }
  }
  const auto found = programs_.find(process.key);
  if (found == programs_.end()) return;
  Program& program = found->second;
  program.task = times.task;
  program.busy_ns += times.time_ns[TIME_RUN];
  program.has_run = program.has_run || times.time_ns[TIME_RUN] > 0;
}

void GoWatch::accept(Program& program, Goroutines found) {
  const bool was_suspect = std::exchange(program.is_suspect, false);
  int64_t cost_ns = kReadingCostNs;
  for (const GoroutineGroup& group : found.groups) cost_ns += group.count * kGoroutineCostNs;
  if (!was_suspect && program.read_ns != 0) next_routine_ns_ = program.asked_ns + cost_ns * kRoutineRatio;

  std::erase_if(found.groups,
                [](const GoroutineGroup& group) { return !group.waits_for_lock() || group.frames.empty(); });
  for (GoroutineGroup& group : found.groups) {
    const auto before = std::ranges::find(program.queues, group.mark, &GoroutineGroup::mark);
    if (before != program.queues.end())
      group.age_ns = std::max(group.age_ns, before->age_ns + program.asked_ns - program.read_ns);
    // An RWMutex does not keep the time, so it takes a second look to tell.
    const bool is_undated = group.wait != GoWait::mutex && !was_suspect;
    program.is_suspect =
        program.is_suspect || group.age_ns >= kSuspectAfterNs || is_undated || before != program.queues.end();
  }
  std::ranges::stable_sort(found.groups, std::greater(), &GoroutineGroup::age_ns);
  program.queues = std::move(found.groups);
  program.trouble = std::move(found.trouble);
  program.read_ns = program.asked_ns;
}

void GoWatch::ask(Program& program, int64_t now_ns) {
  const Label& process = *program.task.process;
  program.asked_ns = now_ns;
  program.has_run = false;
  jobs_.ask(process.pid, [this, key = process.key](Goroutines found) {
    if (const auto known = programs_.find(key); known != programs_.end())
      accept(known->second, std::move(found));
  });
}

void GoWatch::ask_those_due(int64_t now_ns) {
  Program* routine = nullptr;
  for (auto& [key, program] : programs_) {
    // One that keeps a whole CPU busy is getting on.
    const bool is_quiet = std::exchange(program.busy_ns, 0) < (now_ns - updated_ns_) / 10 * 9;
    const bool is_current = !program.has_run && program.read_ns == program.asked_ns;
    if (is_current || !(is_quiet || program.is_suspect) || !jobs_.obstacle(program.task.process->pid).empty())
      continue;
    if (program.read_ns == 0 || program.is_suspect) {
      ask(program, now_ns);
    } else if (routine == nullptr || program.asked_ns < routine->asked_ns) {
      routine = &program;
    }
  }
  if (routine != nullptr && now_ns >= std::max(next_routine_ns_, routine->asked_ns + kRoutineEveryNs))
    ask(*routine, now_ns);
}

void GoWatch::forget_ended() {
  const auto has_ended = [&](const auto& entry) {
    const std::optional<Task> task = table_.process(entry.first);
    return !task || task->process->exited;
  };
  std::erase_if(programs_, has_ended);
  if (updates_ % kCensusEvery == 0) std::erase_if(examined_, has_ended);
}

std::vector<GoWatch::Queue> GoWatch::update(std::string& caveat) {
  ++updates_;
  forget_ended();
  jobs_.finish(0);
  const int64_t now_ns = monotonic_ns();
  ask_those_due(now_ns);
  updated_ns_ = now_ns;
  jobs_.finish(now_ns + kGoPatienceNs);

  std::vector<Queue> queues;
  for (const auto& [key, program] : programs_) {
    const int32_t pid = program.task.process->pid;
    const bool is_answered = program.read_ns == program.asked_ns;
    const bool is_still = is_answered && !program.has_run;
    const int64_t since_ns = now_ns - program.read_ns;
    const bool is_stale = !is_still && since_ns > kReadingLastsNs;
    const bool is_missing =
        (program.read_ns == 0 && !is_answered) || (is_stale && (!is_answered || program.is_suspect));
    if (const std::string why = is_missing ? jobs_.obstacle(pid) : program.trouble;
        caveat.empty() && !why.empty())
      caveat = fmt::format("the goroutines of process {} are not all seen: {}", pid, why);
    for (GoroutineGroup group : program.queues) {
      if (is_still || group.age_ns >= kStaysAfterNs) group.age_ns += since_ns;
      if (!is_stale && group.age_ns >= kStaysAfterNs) queues.push_back({program.task, std::move(group)});
    }
  }
  return queues;
}

}  // namespace kerntop
