#include "collectors/waits/chains.hpp"

#include "collectors/stacks/kernel_names.hpp"

namespace kerntop {
namespace {

bool is_stopped_or_frozen(const thread_record& record) {
  return record.state == 'T' || record.state == 't' || (record.flags & THREAD_FROZEN) != 0;
}

std::string condition_of(const thread_record& record) {
  if ((record.flags & THREAD_FROZEN) != 0) return std::string(kFrozenCondition);
  if (record.state == 'T') return "stopped";
  if (record.state == 't') return "stopped by a tracer";
  if ((record.flags & THREAD_ON_CPU) != 0) return "running";
  if ((record.flags & THREAD_THROTTLED) != 0) return "throttled";
  return record.state == 'R' ? "waiting for a CPU" : "";
}

}  // namespace

void ChainFinder::look_at(const std::vector<uint64_t>& keys) {
  std::vector<Node*> lookers;
  for (const uint64_t key : keys) {
    Node& node = nodes_[key];
    const auto [sighting, is_new] = sightings_.try_emplace(node.thread->wait->object);
    node.sighting = &sighting->second;
    if (is_new && node.thread->wait->look) lookers.push_back(&node);
  }
  // A tripwire is read before the look that it vouches for.
  std::vector<uint64_t> words(lookers.size());
  std::transform(lookers.begin(), lookers.end(), words.begin(),
                 [](Node* node) { return node->thread->wait->tripwire; });
  if (!words.empty()) tools_.memory.source().gather(words);
  for (size_t index = 0; index < words.size(); ++index)
    lookers[index]->sighting->tripwire_value = words[index];

  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds && (round == 0 || tools_.lookups.fetch()); ++round) {
    std::erase_if(lookers, [&](Node* node) {
      const uint64_t before = tools_.lookups.unanswered();
      node->sighting->holding = node->thread->wait->look(tools_.lookups);
      return node->sighting->settled = tools_.lookups.unanswered() == before;
    });
  }
}

const ChainFinder::Suspect* ChainFinder::suspect_at(uint64_t task, bool as_process) {
  const auto [entry, is_new] = suspects_.try_emplace(task | (as_process ? 1 : 0));
  Suspect& suspect = entry->second;
  if (!is_new) return &suspect;
  KernelMemory& memory = tools_.memory;
  const auto key_of = [&, now_ns = monotonic_ns()](uint64_t tid) {
    const auto info = tools_.table.by_tid(static_cast<int32_t>(tid), now_ns);
    return info ? info->task.thread->key : 0;
  };
  const KernelObject first =
      as_process ? memory.at(task).follow("task_struct.group_leader") : memory.at(task);
  suspect = {key_of(first.number("task_struct.pid")), first.address(), {}};
  if (!as_process) return &suspect;
  for (const KernelObject& thread : memory.list(
           first.follow("task_struct.signal").member("signal_struct.thread_head"), "task_struct.thread_node"))
    suspect.threads.push_back(thread.address());
  suspect.threads = memory.numbers(std::move(suspect.threads), "task_struct.pid");
  std::transform(suspect.threads.begin(), suspect.threads.end(), suspect.threads.begin(), key_of);
  return &suspect;
}

std::vector<uint64_t> ChainFinder::meet_suspects(const std::vector<uint64_t>& keys) {
  constexpr size_t kMostSuspects = 64;
  std::vector<uint64_t> met;
  std::vector<uint64_t> siblings;
  std::unordered_set<const Suspect*> seen;
  for (const uint64_t key : keys) {
    Sighting& sighting = *nodes_[key].sighting;
    if (!sighting.holding.owed || !sighting.suspects.empty()) continue;
    for (const uint64_t task : sighting.holding.tasks) {
      if (sighting.suspects.size() == kMostSuspects) break;
      const Suspect* suspect = sighting.suspects.emplace_back(suspect_at(task, sighting.holding.by_process));
      if (!seen.insert(suspect).second) continue;
      met.push_back(suspect->key);
      // What a watched process's threads wait for is known already.
      if (const auto info = tools_.table.by_key(suspect->key); info && !info->watched)
        siblings.insert(siblings.end(), suspect->threads.begin(), suspect->threads.end());
    }
  }
  // A thread whose own wait is being followed must keep the record that it is to be checked against.
  std::erase_if(met, [&](uint64_t key) { return nodes_.contains(key); });
  tools_.tracker.describe(met, WISH_ALWAYS);
  tools_.tracker.describe(siblings, WISH_IF_WAITING);
  // A pointer to a task that has gone leads to another task's id, or to none.
  for (const uint64_t key : keys) {
    std::erase_if(nodes_[key].sighting->suspects, [&](const Suspect* suspect) {
      const TrackedThread* thread = tools_.tracker.find(suspect->key);
      return thread == nullptr || thread->record.task != suspect->task ||
             (thread->described_ns != tick_ns_ && !nodes_.contains(suspect->key));
    });
  }
  met.insert(met.end(), siblings.begin(), siblings.end());
  return met;
}

std::vector<uint64_t> ChainFinder::follow(const std::vector<uint64_t>& keys) {
  std::vector<uint64_t> waiting;
  for (const uint64_t key : keys) {
    TrackedThread* thread = tools_.tracker.find(key);
    const bool is_current = thread != nullptr && (thread->watched || thread->described_ns == tick_ns_);
    if (is_current && thread->wait && nodes_.try_emplace(key, Node{thread}).second) waiting.push_back(key);
  }
  look_at(waiting);
  return meet_suspects(waiting);
}

bool ChainFinder::is_halted(const Suspect& suspect) {
  return is_stopped_or_frozen(tools_.tracker.find(suspect.key)->record);
}

void ChainFinder::judge(uint64_t key, Node& node) {
  TrackedThread& thread = *node.thread;
  if (thread.wait->for_work) return;
  const Wait& wait = *thread.wait;
  const Sighting& sighting = *node.sighting;
  node.since_ns = static_cast<int64_t>(thread.record.since_ns);
  if (!sighting.holding.owed) {
    if (!sighting.settled || sighting.holding.in_doubt) return;
    thread.content_ns = tick_ns_;
    thread.found_age_ns = -1;
    tools_.flows.note_drained(wait.object);
    if (wait.tripwire != 0 && thread.watched && !node.has_woken)
      tools_.tracker.set_aside(key, sighting.tripwire_value);
    return;
  }
  // A waiter for a kernel lock is woken to try again, and the hooks know that it has not got it yet.
  node.is_stall = !node.has_woken || thread.record.lock != 0;
  if (wait.flow == Wait::Flow::none || !node.is_stall) return;
  // Another thread may have sent the request long after this one began to wait for replies.
  node.since_ns = std::max(node.since_ns, thread.content_ns);
  const FlowWatch::Verdict verdict = tools_.flows.judge(
      {wait.object, sighting.holding.progress, wait.flow == Wait::Flow::awaits_room, node.since_ns},
      tick_ns_);
  const bool all_halted =
      !sighting.suspects.empty() && std::all_of(sighting.suspects.begin(), sighting.suspects.end(),
                                                [&](const Suspect* each) { return is_halted(*each); });
  // One that polls with a time-out has waited since the peer stood still, however often it woke.
  if (verdict.has_stopped || all_halted)
    node.since_ns = wait.progress_repeats && !all_halted ? std::max(node.since_ns, verdict.still_since_ns)
                    : verdict.has_stopped                ? verdict.still_since_ns
                                                         : node.since_ns;
  node.is_stall =
      (verdict.has_stopped || all_halted) && tick_ns_ - node.since_ns >= static_cast<int64_t>(STUCK_AFTER_NS);
}

const ChainFinder::Node* ChainFinder::stall_of(uint64_t key) {
  const auto found = nodes_.find(key);
  return found != nodes_.end() && found->second.is_stall ? &found->second : nullptr;
}

uint64_t ChainFinder::stuck_thread(const Suspect& suspect, const Node& waiter) {
  if (tools_.tracker.find(suspect.key)->record.threads == 1 || suspect.threads.empty())
    return stall_of(suspect.key) != nullptr ? suspect.key : 0;
  if (is_halted(suspect)) return 0;
  const auto [stuck, is_new] = stuck_threads_.insert(suspect.key);
  if (is_new) {
    for (const uint64_t key : suspect.threads) {
      if (const Node* node = stall_of(key)) stuck->push_back(node);
    }
    std::stable_sort(stuck->begin(), stuck->end(),
                     [](const Node* left, const Node* right) { return left->since_ns < right->since_ns; });
  }
  // Fellow waiters explain nothing.
  const LabelPtr& lock = waiter.thread->wait->lock;
  for (const Node* other : *stuck) {
    if (other != &waiter && (!lock || other->thread->wait->lock != lock)) return other->thread->record.key;
  }
  return 0;
}

// Of several that share a descriptor, the one that matters is in trouble itself, and is not the waiter's
// process.
void ChainFinder::join_to_holder(uint64_t key, const Node& node) {
  const Holding& holding = node.sighting->holding;
  const Suspect* chosen = nullptr;
  uint64_t through = 0;
  int best = -1;
  for (const Suspect* suspect : node.sighting->suspects) {
    const bool is_own =
        std::find(suspect->threads.begin(), suspect->threads.end(), key) != suspect->threads.end();
    const uint64_t stuck = stuck_thread(*suspect, node);
    const int score = is_own ? 0 : is_halted(*suspect) ? 3 : stuck != 0 ? 2 : 1;
    if (score <= best) continue;
    best = score;
    chosen = suspect;
    through = stuck;
  }
  // A waiter that is being handed its lock already stands as the owner.
  if (chosen == nullptr || (chosen->key == key && node.has_woken)) return;
  const bool has_many_threads = holding.by_process && tools_.tracker.find(chosen->key)->record.threads > 1;
  uint64_t holder = through != 0 ? through : chosen->key;
  if (has_many_threads && through == 0) {
    holder = mix(chosen->key, 1);
    first_threads_[holder] = chosen->key;
  }
  const bool certain = holding.certain && !node.has_woken && !(has_many_threads && through != 0);
  if (const auto info = tools_.table.by_key(key))
    graph_.add_wait(key, info->task.thread->tid, holder, certain);
}

std::shared_ptr<const ChainLink> ChainFinder::link(uint64_t vertex) {
  if (const auto* known = links_.find(vertex)) return *known;
  const uint64_t* first_thread = first_threads_.find(vertex);
  const uint64_t key = first_thread != nullptr ? *first_thread : vertex;
  TrackedThread& thread = *tools_.tracker.find(key);
  if (!thread.stack) thread.stack = tools_.labels.stack(thread.record.stack);
  const auto info = tools_.table.by_key(key);
  ChainLink made{info ? info->task : Task::all(unknown_label()), first_thread != nullptr, thread.stack,
                 thread.record.state};
  const Node* node = stall_of(vertex);
  if (node == nullptr) {
    // One thread's turn on a CPU says nothing of its process.
    if (!made.is_process || is_stopped_or_frozen(thread.record)) made.condition = condition_of(thread.record);
    return links_[vertex] = std::make_shared<ChainLink>(std::move(made));
  }
  Wait& wait = *thread.wait;
  if (const std::string& symbol = node->sighting->holding.symbol;
      !symbol.empty() && symbol != wait.lock->name) {
    wait.phrase.replace(wait.phrase.size() - wait.lock->name.size(), std::string::npos, symbol);
    wait.lock = keyed_label(wait.lock->key, symbol, wait.lock->fields);
  }
  made.type = wait.type;
  made.lock = wait.lock;
  made.phrase = wait.phrase;
  return links_[vertex] = std::make_shared<ChainLink>(std::move(made));
}

void ChainFinder::list(uint64_t key, const Node& node, Waits& into) {
  const WaitGraph::Chain path = graph_.follow(key);
  auto chain = std::make_shared<Chain>();
  for (const uint64_t vertex : path.tasks) chain->links.push_back(link(vertex));
  chain->certain = path.certain && path.tasks.size() > 1;
  chain->deadlock = path.deadlock;
  chain->age_ns = tick_ns_ - node.since_ns;
  if (node.thread->found_age_ns < 0) node.thread->found_age_ns = chain->age_ns;
  chain->found_age_ns = node.thread->found_age_ns;

  const Wait& wait = *node.thread->wait;
  ListedWait listed{key, chain->age_ns, wait.kind, wait.in_fault, wait.function};
  if (const Node* last = stall_of(path.tasks.back());
      last != nullptr && last->sighting->holding.culprit.is_known()) {
    const Holding& holding = last->sighting->holding;
    listed.device = last->thread->wait->device;
    // A task that keeps others waiting while it waits for a disk is still the one to look at.
    const bool goes_on = last == &node || last->thread->wait->kind->cause != Cause::disk;
    (goes_on ? chain->end : chain->beyond) = holding.culprit;
    if (goes_on) chain->certain = path.certain && holding.certain;
  }
  if (chain->ends_in_task()) listed.root = chain->links.back()->task;
  listed.end = chain->end;
  listed.certain = chain->certain;
  into.listed.emplace(key, std::move(listed));
  into.chains.push_back(std::move(chain));
}

void ChainFinder::find(const std::vector<uint64_t>& waiting, Waits& into) {
  constexpr int kLongestChain = 256;
  std::vector<uint64_t> next = waiting;
  for (int step = 0; step < kLongestChain && !next.empty(); ++step) next = follow(next);

  // What was read holds only for a thread that has slept all the while.
  std::vector<uint64_t> keys;
  for (const auto& [key, node] : nodes_) keys.push_back(key);
  const std::unordered_set<uint64_t> woken = tools_.tracker.woken(keys);
  for (auto& [key, node] : nodes_) {
    node.has_woken = woken.contains(key);
    judge(key, node);
  }
  for (const auto& [key, node] : nodes_) {
    if (node.is_stall) join_to_holder(key, node);
  }
  for (const auto& [key, node] : nodes_) {
    if (!node.thread->watched) continue;
    if (node.is_stall) list(key, node, into);
    if (node.thread->wait->for_work) into.idle.insert(key);
  }
}

}  // namespace kerntop
