#include "collectors/tasks/task_table.hpp"

#include "base/handles.hpp"

namespace kerntop {
namespace {

std::shared_ptr<Label> task_label(uint64_t key, const std::string& name, int32_t pid, int32_t tid,
                                  bool exited) {
  auto label = std::make_shared<Label>(Label{key, name, pid, tid, exited, {}});
  if (pid == 0) label->fields.push_back({"outside", true});
  return label;
}

LabelPtr exited_copy(const LabelPtr& label, bool exited = true) {
  auto copy = std::make_shared<Label>(*label);
  copy->exited = exited;
  return copy;
}

Task stand_in(const char* name) {
  const LabelPtr label = named_label(name);
  return {label, label, nullptr, label, nullptr, nullptr};
}

}  // namespace

const Task& interrupts_task() {
  static const Task task = stand_in("[interrupts]");
  return task;
}

const Task& outside_task() {
  static const Task task = stand_in("[outside]");
  return task;
}

void TaskTable::update_process(Process& process, const TaskUpdate& update) {
  if (!process.label || process.label->name != update.process_comm) {
    const bool exited = process.label && process.label->exited;
    auto label = task_label(update.process_key, update.process_comm, update.pid, 0, exited);
    if (update.parent_pid != 0) label->fields.push_back({"ppid", int64_t{update.parent_pid}});
    process.label = std::move(label);
    if (!last_comm_ || last_comm_->name != update.process_comm) last_comm_ = named_label(update.process_comm);
    process.comm = last_comm_;
    process.admitted = filter_.admits_comm(update.process_comm);
  }
  if (update.execed) ++process.execs;
  if (!process.cgroup || update.tid == update.pid) process.cgroup = update.cgroup;
  process.container = identities_.container(process.cgroup);
  process.user = identities_.user(update.uid);
}

// Events under the thread's old tid may be yet to be read, so a copy of it stays there for a while.
void TaskTable::leave_tid(const TaskUpdate& update) {
  Thread copy = *threads_.find(update.key);
  const uint64_t key = mix(update.key, static_cast<uint32_t>(copy.global_tid));
  uint64_t* holder = keys_by_tid_.find(static_cast<uint32_t>(copy.global_tid));
  if (holder == nullptr || *holder != update.key || threads_.find(key) != nullptr) return;
  *holder = key;
  copy.gone = true;
  ++processes_.find(copy.process_key)->threads;
  threads_[key] = std::move(copy);
  dead_.emplace_back(update.time_ns, key);
}

void TaskTable::apply(const TaskUpdate& update) {
  const std::lock_guard lock(mutex_);
  Process& process = processes_[update.process_key];
  update_process(process, update);
  const Thread* known = threads_.find(update.key);
  // A thread that calls exec takes over its leader's tid. A listing may still give its old one afterwards.
  const bool moves = known != nullptr && known->global_tid != update.global_tid;
  if (moves && (known->heard_ns > update.time_ns || known->gone || known->label->exited)) return;
  if (moves) {
    leave_tid(update);
    process.heir = update.key;
  }
  const auto [thread, created] = threads_.insert(update.key);
  if (created) {
    thread->process_key = update.process_key;
    ++process.threads;
    ++process.live_threads;
  }
  if (created || moves) {
    thread->start_ns = moves ? update.time_ns : update.start_ns;
    thread->predecessor = std::exchange(keys_by_tid_[static_cast<uint32_t>(update.global_tid)], update.key);
    thread->global_tid = update.global_tid;
  }
  if (created || thread->label->name != update.comm || thread->label->tid != update.tid) {
    thread->label =
        task_label(update.key, update.comm, update.pid, update.tid, !created && thread->label->exited);
  }
  thread->cgroup = update.cgroup;
  thread->container = identities_.container(update.cgroup);
  thread->heard_ns = update.time_ns;
  thread->watched_since_ns = update.watched_since_ns;
  thread->watched = update.watched && filter_.admits_cgroup(update.cgroup ? update.cgroup->name : "");
  if (!update.exited) return;

  if (update.lingers) {
    mark_exited(*thread);
    exiting_.emplace_back(update.time_ns, update.key);
    if (exiting_.size() > kMostDead) exiting_.pop_front();
  } else {
    bury(update.key, *thread, update.time_ns);
  }
  if (update.process_exited && !process.label->exited) process.label = exited_copy(process.label);
  // Threads that exit together may each be the last; the largest peak wins when the facts merge.
  if (update.process_exited && keeps_obituaries_ && describe(*thread).watched &&
      obituaries_.size() < kMostDead) {
    obituaries_.push_back({describe(process), update.peak_rss_bytes});
  }
  if (dead_.size() > kMostDead) forget_oldest();
}

void TaskTable::set_user(uint64_t process_key, uint32_t uid) {
  const std::lock_guard lock(mutex_);
  if (Process* process = processes_.find(process_key)) process->user = identities_.user(uid);
}

void TaskTable::look_up_names(int64_t patience_ns) {
  const std::lock_guard turn(lookup_mutex_);
  const auto take_answers = [this](int64_t wait_ns) {
    const std::vector<HostQuery> answers = lookup_.finish(wait_ns);
    const std::lock_guard lock(mutex_);
    identities_.learn(answers);
  };
  take_answers(0);
  if (lookup_.idle()) {
    std::unique_lock lock(mutex_);
    std::vector<HostQuery> requests = identities_.due(monotonic_ns());
    lock.unlock();
    lookup_.start(std::move(requests));
  }
  if (patience_ns > 0) take_answers(patience_ns);
}

void TaskTable::mark_exited(Thread& thread) {
  if (thread.label->exited) return;
  thread.label = exited_copy(thread.label);
  Process& process = *processes_.find(thread.process_key);
  if (--process.live_threads == 0 && !process.label->exited) process.label = exited_copy(process.label);
}

void TaskTable::bury(uint64_t key, Thread& thread, int64_t time_ns) {
  if (std::exchange(thread.gone, true)) return;
  mark_exited(thread);
  dead_.emplace_back(time_ns, key);
}

void TaskTable::let_go(uint64_t key, int64_t time_ns) {
  const std::lock_guard lock(mutex_);
  if (Thread* thread = threads_.find(key)) bury(key, *thread, time_ns);
  if (dead_.size() > kMostDead) forget_oldest();
}

void TaskTable::revive_hung(int64_t time_ns, const std::function<bool(int32_t)>& hangs) {
  constexpr int kMostQuestions = 256;
  std::unique_lock lock(mutex_);
  for (int asked = 0; asked < kMostQuestions && !exiting_.empty() && exiting_.front().first < time_ns;) {
    const uint64_t key = exiting_.front().second;
    exiting_.pop_front();
    Thread* thread = threads_.find(key);
    if (thread == nullptr || thread->gone || thread->label->tid == 0) continue;
    const uint64_t* holder = keys_by_tid_.find(static_cast<uint32_t>(thread->global_tid));
    if (holder == nullptr || *holder != key) continue;
    const int32_t tid = thread->label->tid;
    ++asked;
    lock.unlock();
    const bool hung = hangs(tid);
    lock.lock();
    thread = threads_.find(key);
    if (!hung || thread == nullptr || thread->gone || !thread->label->exited) continue;
    thread->label = exited_copy(thread->label, false);
    Process& process = *processes_.find(thread->process_key);
    ++process.live_threads;
    if (process.label->exited) process.label = exited_copy(process.label, false);
    revived_.push_back(key);
  }
}

void TaskTable::recheck_hung(const std::function<bool(int32_t)>& hangs) {
  constexpr size_t kMostQuestions = 16;
  std::unique_lock lock(mutex_);
  for (size_t left = std::min(revived_.size(), kMostQuestions); left > 0 && !revived_.empty(); --left) {
    const uint64_t key = revived_.front();
    revived_.pop_front();
    Thread* thread = threads_.find(key);
    if (thread == nullptr || thread->label->exited) continue;
    revived_.push_back(key);
    const int32_t tid = thread->label->tid;
    lock.unlock();
    const bool hung = hangs(tid);
    lock.lock();
    thread = threads_.find(key);
    if (!hung && thread != nullptr) mark_exited(*thread);
  }
}

void TaskTable::bury_unlisted(int64_t began_ns) {
  const std::lock_guard lock(mutex_);
  threads_.for_each([&](uint64_t key, Thread& thread) {
    if (thread.heard_ns < began_ns && thread.label->pid != 0) bury(key, thread, began_ns);
  });
}

void TaskTable::forget_oldest() {
  const uint64_t key = dead_.front().second;
  dead_.pop_front();
  const Thread& thread = *threads_.find(key);
  const auto tid = static_cast<uint32_t>(thread.global_tid);
  if (const uint64_t* holder = keys_by_tid_.find(tid); holder != nullptr && *holder == key)
    keys_by_tid_.erase(tid);
  if (--processes_.find(thread.process_key)->threads == 0) processes_.erase(thread.process_key);
  threads_.erase(key);
}

void TaskTable::reclaim(int64_t time_ns) {
  const std::lock_guard lock(mutex_);
  while (!dead_.empty() && dead_.front().first < time_ns) forget_oldest();
  identities_.reclaim();
}

bool TaskTable::is_watched(const Thread& thread, const Process& process) {
  return thread.watched && process.admitted && thread.container->admitted && process.user->admitted;
}

int64_t TaskTable::watched_threads(int64_t since_ns) {
  const std::lock_guard lock(mutex_);
  int64_t count = 0;
  threads_.for_each([&](uint64_t /*key*/, const Thread& thread) {
    if (thread.watched && is_watched(thread, *processes_.find(thread.process_key)) &&
        (thread.heard_ns >= since_ns || !thread.label->exited))
      ++count;
  });
  return count;
}

ThreadInfo TaskTable::describe(const Thread& thread) {
  const Process& process = *processes_.find(thread.process_key);
  return {{process.label, process.comm, thread.cgroup, thread.label, thread.container->label,
           process.user->label},
          is_watched(thread, process),
          thread.watched_since_ns};
}

Task TaskTable::describe(const Process& process) {
  return {process.label,      process.comm, process.cgroup, nullptr, process.container->label,
          process.user->label};
}

uint64_t TaskTable::current_key(uint64_t key) {
  const std::lock_guard lock(mutex_);
  // A process has the key of its first leader.
  const Process* process = processes_.find(key);
  return process != nullptr && process->heir != 0 ? process->heir : key;
}

std::optional<ThreadInfo> TaskTable::by_key(uint64_t key) {
  const std::lock_guard lock(mutex_);
  const Thread* thread = threads_.find(key);
  return thread != nullptr ? std::optional(describe(*thread)) : std::nullopt;
}

void TaskTable::by_keys(std::span<const uint64_t> keys,
                        const std::function<void(size_t, std::optional<ThreadInfo>)>& visit) {
  // Between ticks, both a thread's entry and its label leave the CPU's cache.
  constexpr size_t kAhead = 8;
  const std::lock_guard lock(mutex_);
  for (size_t index = 0; index < keys.size(); ++index) {
    if (index + 2 * kAhead < keys.size()) {
      threads_.prefetch(keys[index + 2 * kAhead]);
      if (const Thread* soon = threads_.find(keys[index + kAhead])) __builtin_prefetch(soon->label.get());
    }
    const Thread* thread = threads_.find(keys[index]);
    visit(index, thread != nullptr ? std::optional(describe(*thread)) : std::nullopt);
  }
}

std::optional<ThreadInfo> TaskTable::by_tid(int32_t global_tid, int64_t time_ns) {
  const std::lock_guard lock(mutex_);
  const uint64_t* key = keys_by_tid_.find(static_cast<uint32_t>(global_tid));
  const Thread* thread = key != nullptr ? threads_.find(*key) : nullptr;
  int64_t reused_ns = INT64_MAX;
  while (thread != nullptr && thread->start_ns > time_ns) {
    if (thread->start_ns >= reused_ns) return std::nullopt;
    reused_ns = thread->start_ns;
    thread = threads_.find(thread->predecessor);
  }
  if (thread == nullptr) return std::nullopt;
  ThreadInfo info = describe(*thread);
  info.tid_reused_ns = reused_ns;
  return info;
}

std::optional<Task> TaskTable::process(uint64_t process_key) {
  const std::lock_guard lock(mutex_);
  const Process* found = processes_.find(process_key);
  if (found == nullptr) return std::nullopt;
  return describe(*found);
}

uint32_t TaskTable::execs(uint64_t process_key) {
  const std::lock_guard lock(mutex_);
  const Process* found = processes_.find(process_key);
  return found != nullptr ? found->execs : 0;
}

std::vector<int32_t> TaskTable::live_tids(const std::function<bool(const Label&)>& wanted) {
  const std::lock_guard lock(mutex_);
  std::vector<int32_t> tids;
  threads_.for_each([&](uint64_t /*key*/, const Thread& thread) {
    if (!thread.gone && !thread.label->exited && wanted(*thread.label)) tids.push_back(thread.global_tid);
  });
  std::sort(tids.begin(), tids.end());
  return tids;
}

std::vector<int32_t> TaskTable::global_tids(const std::vector<int32_t>& pids) {
  return live_tids([&](const Label& thread) { return std::ranges::find(pids, thread.pid) != pids.end(); });
}

std::vector<int32_t> TaskTable::global_tids(std::string_view comm) {
  return live_tids([&](const Label& thread) { return thread.name == comm; });
}

void TaskTable::keep_obituaries(bool on) {
  const std::lock_guard lock(mutex_);
  keeps_obituaries_ = on;
  obituaries_.clear();
}

std::vector<Obituary> TaskTable::take_obituaries() {
  const std::lock_guard lock(mutex_);
  return std::exchange(obituaries_, {});
}

}  // namespace kerntop
