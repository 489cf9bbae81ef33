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
    const KernelObject task = thread_by_id(memory.at(looker.thread->record.task), static_cast<uint64_t>(id));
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
  for (std::vector<Waiter*> round = add_waiters(waiting); !round.empty();) {
    const std::vector<Waiter*> lookers = first_for_each_object(round);
    look_at(lookers);
    round = add_waiters(describe(meet_holders(lookers)));
  }
  join_holders_to_waiters();
  apply_identities();
  note_woken();
}

std::vector<Waiter*> WaitSurvey::add_waiters(const std::vector<uint64_t>& keys) {
  std::vector<Waiter*> added;
  for (const uint64_t key : keys) {
    TrackedThread* thread = tools_.tracker.find(key);
    const bool is_current = thread != nullptr && (thread->watched || thread->described_ns == tick_ns_);
    if (is_current && thread->wait && waiters_by_thread_.find(key) == nullptr)
      added.push_back(&add_waiter(key, *thread, *thread->wait));
  }
  return added;
}

Waiter& WaitSurvey::add_waiter(uint64_t id, TrackedThread& thread, Wait& wait) {
  Waiter& waiter = waiters_.emplace_back(Waiter{id, &thread, &wait, &sightings_[wait.object]});
  waiter.sighting->waiters.push_back(&waiter);
  waiters_by_thread_[waiter.key()].push_back(&waiter);
  return waiter;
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
  const auto key_of = [&](uint64_t tid) {
    const auto info = tools_.table.by_tid(static_cast<int32_t>(tid), INT64_MAX);
    return info ? info->task.thread->key : 0;
  };
  const KernelObject first = memory.at(holder.task);
  holder.key = key_of(first.number("task_struct.pid"));
  std::vector<uint64_t> tasks;
  if (as_process) {
    const KernelObject head = first.follow("task_struct.signal").member("signal_struct.thread_head");
    for (const KernelObject& thread : memory.list(head, "task_struct.thread_node"))
      tasks.push_back(thread.address());
  }
  for (const uint64_t tid : memory.numbers(tasks, "task_struct.pid")) holder.threads.push_back(key_of(tid));
  if (holder.threads.empty()) holder.threads = {holder.key};
  std::ranges::sort(holder.threads);
}

std::vector<uint64_t> WaitSurvey::describe(const std::vector<Holder*>& holders) {
  std::vector<uint64_t> first_threads;
  std::vector<uint64_t> others;
  // A thread whose own wait is being followed must keep the record that it is to be checked against.
  const auto is_followed = [&](uint64_t key) { return waiters_by_thread_.find(key) != nullptr; };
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
    }
  }
}

void WaitSurvey::note_woken() {
  std::vector<uint64_t> keys(waiters_.size());
  std::ranges::transform(waiters_, keys.begin(), &Waiter::key);
  const std::unordered_set<uint64_t> woken = tools_.tracker.woken(keys);
  for (Waiter& waiter : waiters_) waiter.has_woken = woken.contains(waiter.key());
}

}  // namespace kerntop
