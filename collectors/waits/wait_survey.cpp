#include "collectors/waits/wait_survey.hpp"

#include "collectors/stacks/kernel_names.hpp"
#include "collectors/waits/task_ids.hpp"

namespace kerntop {
namespace {

// The tasks that a look has named, whether by address or by id.
std::vector<uint64_t> tasks_named_by(const Waiter& looker, KernelMemory& memory) {
  constexpr size_t kMostHolders = 64;
  std::vector<uint64_t> tasks = looker.holding().tasks;
  for (const int32_t id : looker.holding().ids) {
    if (tasks.size() >= kMostHolders) break;
    const KernelObject task = thread_by_id(memory.at(looker.task), static_cast<uint64_t>(id));
    if (task) tasks.push_back(task.address());
  }
  tasks.resize(std::min(tasks.size(), kMostHolders));
  return tasks;
}

}  // namespace

bool is_stopped_or_frozen(const thread_record& record) {
  return record.state == 'T' || record.state == 't' || (record.flags & THREAD_FROZEN) != 0;
}

bool Holder::is_halted() const { return is_stopped_or_frozen(thread->record); }

// Each round takes every chain one step further. No thread is taken twice, so the rounds come to an end.
WaitSurvey::WaitSurvey(const ChainTools& tools, int64_t tick_ns, const std::vector<uint64_t>& waiting)
    : tools_(tools), tick_ns_(tick_ns) {
  std::vector<Waiter*> round = add_waiters(waiting);
  add_polled(tools_.polled.of_watched_processes(), round);
  while (!round.empty()) {
    const std::vector<Waiter*> lookers = first_for_each_object(round);
    look_at(lookers);
    const std::vector<Holder*> met = meet_holders(lookers);
    round = add_waiters(describe(met));
    add_polled_of_holders(lookers, met, round);
  }
  join_holders_to_waiters();
  apply_identities();
  note_woken();
  for (auto& [task, holder] : holders_) find_busy_thread(holder);
}

std::vector<Waiter*> WaitSurvey::add_waiters(const std::vector<uint64_t>& keys) {
  std::vector<Waiter*> added;
  for (const uint64_t key : keys) {
    TrackedThread* thread = tools_.tracker.find(key);
    const bool is_current = thread != nullptr && (thread->watched || thread->described_ns == tick_ns_);
    if (!is_current || !thread->wait || sleeps_.find(key) != nullptr) continue;
    added.push_back(&add_waiter({key, key, thread->record.task, thread, nullptr, &*thread->wait}));
    sleeps_[key] = added.back();
  }
  return added;
}

void WaitSurvey::add_polled(const std::vector<PolledWait*>& waits, std::vector<Waiter*>& added) {
  for (PolledWait* polled : waits) {
    const uint64_t key = key_of_tid(tools_.memory.at(polled->task).number("task_struct.pid"));
    Waiter** sleep = sleeps_.find(key);
    if (key == 0 || (sleep != nullptr && (*sleep)->wait->object == polled->wait.object)) continue;
    added.push_back(
        &add_waiter({mix(key, polled->wait.object), key, polled->task, nullptr, polled, &polled->wait}));
  }
}

void WaitSurvey::add_polled_of_holders(const std::vector<Waiter*>& lookers, const std::vector<Holder*>& met,
                                       std::vector<Waiter*>& added) {
  for (const Waiter* looker : lookers) {
    const std::vector<Holder*>& holders = looker->sighting->holders;
    if (!looker->holding().holder_awaits_client || holders.empty() || holders[0]->thread == nullptr) continue;
    PolledWait* polled = tools_.polled.for_client_of(tools_.memory.at(holders[0]->task));
    const size_t before = added.size();
    if (polled != nullptr) add_polled({polled}, added);
    if (added.size() > before) added.back()->is_for_client = true;
  }
  for (const Holder* holder : met) {
    // A thread that is blocked gets round to nothing else.
    const bool is_blocked = holder->is_one_thread() && sleeps_.find(holder->key) != nullptr;
    if (holder->thread != nullptr && !holder->is_halted() && !is_blocked)
      add_polled(tools_.polled.of_holder(tools_.memory.at(holder->task)), added);
  }
}

Waiter& WaitSurvey::add_waiter(Waiter waiter) {
  Waiter& added = waiters_.emplace_back(std::move(waiter));
  added.sighting = &sightings_[added.wait->object];
  added.sighting->waiters.push_back(&added);
  waiters_by_thread_[added.key].push_back(&added);
  return added;
}

uint64_t WaitSurvey::key_of_tid(uint64_t global_tid) {
  const auto info = tools_.table.by_tid(static_cast<int32_t>(global_tid), INT64_MAX);
  return info ? info->task.thread->key : 0;
}

std::vector<Waiter*> WaitSurvey::first_for_each_object(const std::vector<Waiter*>& waiters) {
  std::vector<Waiter*> first = waiters;
  std::erase_if(first, [](Waiter* each) { return each->sighting->waiters[0] != each || !each->wait->look; });
  return first;
}

void WaitSurvey::look_at(std::vector<Waiter*> lookers) {
  // A tripwire is read before the look that it vouches for.
  std::vector<uint64_t> words(lookers.size());
  std::ranges::transform(lookers, words.begin(), [](Waiter* each) { return each->wait->tripwire; });
  if (!words.empty()) tools_.memory.source().gather(words);
  for (size_t index = 0; index < words.size(); ++index)
    lookers[index]->sighting->tripwire_value = words[index];

  // The answer to one look-up may raise the next question.
  constexpr int kMostAttempts = 4;
  for (int attempt = 0; attempt < kMostAttempts && (attempt == 0 || tools_.lookups.fetch()); ++attempt) {
    std::erase_if(lookers, [&](Waiter* each) {
      const uint64_t unanswered = tools_.lookups.unanswered();
      each->sighting->holding = each->wait->look(tools_.lookups);
      return each->sighting->settled = tools_.lookups.unanswered() == unanswered;
    });
  }
}

std::vector<Holder*> WaitSurvey::meet_holders(const std::vector<Waiter*>& lookers) {
  std::vector<Holder*> met;
  for (const Waiter* looker : lookers) {
    const Holding& holding = looker->holding();
    if (!holding.owed) continue;
    for (uint64_t task : tasks_named_by(*looker, tools_.memory)) {
      if (holding.by_process) task = tools_.memory.at(task).follow("task_struct.group_leader").address();
      const auto [entry, is_new] = holders_.try_emplace({task, holding.by_process}, Holder{.task = task});
      Holder& holder = entry->second;
      holder.sightings.push_back(looker->sighting);
      looker->sighting->holders.push_back(&holder);
      if (!is_new) continue;
      read_threads(holder, holding.by_process);
      met.push_back(&holder);
    }
  }
  return met;
}

void WaitSurvey::read_threads(Holder& holder, bool as_process) {
  KernelMemory& memory = tools_.memory;
  const KernelObject first = memory.at(holder.task);
  holder.key = key_of_tid(first.number("task_struct.pid"));
  std::vector<uint64_t>& tasks = holder.tasks;
  if (as_process) {
    const KernelObject head = first.follow("task_struct.signal").member("signal_struct.thread_head");
    for (const KernelObject& thread : memory.list(head, "task_struct.thread_node"))
      tasks.push_back(thread.address());
  }
  if (tasks.empty()) tasks = {holder.task};
  for (const uint64_t tid : memory.numbers(tasks, "task_struct.pid"))
    holder.threads.push_back(key_of_tid(tid));
  std::ranges::sort(holder.threads);
}

std::vector<uint64_t> WaitSurvey::describe(const std::vector<Holder*>& holders) {
  std::vector<uint64_t> first_threads;
  std::vector<uint64_t> others;
  // A thread whose own wait is being followed must keep the record that it is to be checked against.
  const auto is_followed = [&](uint64_t key) { return sleeps_.find(key) != nullptr; };
  for (const Holder* holder : holders) {
    if (!is_followed(holder->key)) first_threads.push_back(holder->key);
    // What a watched process's threads wait for is known already.
    if (const auto info = tools_.table.by_key(holder->key); info && !info->watched)
      others.insert(others.end(), holder->threads.begin(), holder->threads.end());
  }
  std::erase_if(others, is_followed);
  tools_.tracker.describe(first_threads, WISH_ALWAYS);
  tools_.tracker.describe(others, WISH_IF_WAITING);
  for (Holder* holder : holders) {
    // A pointer to a task that has gone leads to another task's id, or to none.
    TrackedThread* thread = tools_.tracker.find(holder->key);
    if (thread != nullptr && thread->record.task == holder->task &&
        (thread->described_ns == tick_ns_ || is_followed(holder->key)))
      holder->thread = thread;
  }
  first_threads.insert(first_threads.end(), others.begin(), others.end());
  return first_threads;
}

void WaitSurvey::join_holders_to_waiters() {
  for (auto& [object, sighting] : sightings_)
    std::erase_if(sighting.holders, [](const Holder* holder) { return holder->thread == nullptr; });
  for (auto& [task, holder] : holders_) {
    if (holder.thread == nullptr) continue;
    for (const uint64_t key : holder.threads) {
      if (const std::vector<Waiter*>* own = waiters_by_thread_.find(key))
        holder.waiters.insert(holder.waiters.end(), own->begin(), own->end());
    }
    for (Waiter* waiter : holder.waiters) waiter->part_of.push_back(&holder);
  }
}

void WaitSurvey::apply_identities() {
  for (auto& [object, sighting] : sightings_) {
    if (!sighting.holding.identity) continue;
    const WaitIdentity& identity = *sighting.holding.identity;
    const std::string type(identity.kind->type);
    const uint64_t address = sighting.waiters[0]->wait->address;
    const LabelPtr lock =
        identity.lock
            ? identity.lock
            : with_confirmation(tools_.labels.named_lock(address, type, identity.name), identity.confirm);
    for (const Waiter* waiter : sighting.waiters) {
      Wait& wait = *waiter->wait;
      wait.kind = identity.kind;
      wait.type = type;
      wait.lock = lock;
      wait.phrase = identity.phrase;
      wait.is_open_ended = identity.is_open_ended;
    }
  }
}

void WaitSurvey::note_woken() {
  std::vector<uint64_t> keys;
  keys.reserve(sleeps_.size());
  sleeps_.for_each([&](uint64_t key, Waiter* /*waiter*/) { keys.push_back(key); });
  for (const uint64_t key : tools_.tracker.woken(keys)) (*sleeps_.find(key))->has_woken = true;
}

void WaitSurvey::find_busy_thread(Holder& holder) {
  KernelMemory& memory = tools_.memory;
  const auto was_asked = [](const Sighting* each) { return each->holding.is_request; };
  if (holder.thread == nullptr || std::ranges::none_of(holder.sightings, was_asked)) return;
  const auto of_each = [&](Id part, Id name) {
    std::vector<uint64_t> parts = holder.tasks;
    for (uint64_t& task : parts) task = memory.at(task).member(part).address();
    return memory.numbers(std::move(parts), name);
  };
  const std::vector<uint64_t> ran = of_each("task_struct.se", "sched_entity.sum_exec_runtime");
  const std::vector<uint64_t> queued = of_each("task_struct.sched_info", "sched_info.run_delay");
  const std::vector<uint64_t> user = memory.numbers(holder.tasks, "task_struct.utime");
  const std::vector<uint64_t> system = memory.numbers(holder.tasks, "task_struct.stime");
  const std::vector<uint64_t> tids = memory.numbers(holder.tasks, "task_struct.pid");
  for (size_t index = 0; index < tids.size(); ++index) {
    const CpuWatch::Times times{static_cast<int64_t>(ran[index] + queued[index]),
                                static_cast<int64_t>(user[index]), static_cast<int64_t>(system[index])};
    const std::optional<CpuWatch::Load> load =
        tools_.cpus.judge(mix(holder.tasks[index], tids[index]), times, tick_ns_);
    if (!load || (holder.busy_key != 0 && !load->only_computes)) continue;
    holder.busy_key = key_of_tid(tids[index]);
    holder.load = *load;
  }
}

}  // namespace kerntop
