#include "collectors/waits/chains.hpp"

#include "collectors/stacks/kernel_names.hpp"
#include "collectors/waits/wait_judge.hpp"

namespace kerntop {
namespace {

std::string condition_of(const thread_record& record) {
  if ((record.flags & THREAD_FROZEN) != 0) return std::string(kFrozenCondition);
  if (record.state == 'T') return "stopped";
  if (record.state == 't') return "stopped by a tracer";
  if ((record.flags & THREAD_ON_CPU) != 0) return "running";
  if ((record.flags & THREAD_THROTTLED) != 0) return "throttled";
  return record.state == 'R' ? "waiting for a CPU" : "";
}

std::string remark_on_holder(const Waiter& waiter) {
  return waiter.has_fallen_silent ? "it answered quickly until then" : waiter.holding().condition;
}

// Where the last wait of a chain is for something that is no task.
void add_ending(const Waiter& last, bool is_first, bool path_is_certain, Chain& chain) {
  // A task that keeps others waiting while it waits for a disk is still the one to look at.
  if (!is_first && last.wait->kind->cause == Cause::disk) {
    chain.beyond = last.holding().culprit;
    return;
  }
  chain.end = last.holding().culprit;
  chain.end_condition = remark_on_holder(last);
  chain.certain = path_is_certain && last.holding().certain;
}

}  // namespace

void ChainFinder::add_step(const Waiter& waiter) {
  const Holding& holding = waiter.holding();
  Member& own = members_[waiter.id];
  own.key = waiter.key;
  own.stall = &waiter;
  if (!holding.waiter_name.empty() && waiter.sighting->waiters.size() == 1) own.name = holding.waiter_name;

  const Blocker blocker = blockers_.of(waiter);
  const auto info = tools_.table.by_key(waiter.key);
  if (blocker.holder == nullptr || !info) return;
  const Holder& holder = *blocker.holder;
  const bool is_busy =
      blocker.wait == nullptr && holding.is_request && holder.busy_key != 0 && !holder.is_halted();
  const bool is_process = blocker.wait == nullptr && !is_busy && !holder.is_one_thread();
  const uint64_t key = blocker.wait != nullptr ? blocker.wait->key : is_busy ? holder.busy_key : holder.key;
  // As the end of a chain, a holder is a vertex of its own, whatever its threads wait for.
  const uint64_t next = blocker.wait != nullptr ? blocker.wait->id : mix(key, is_process ? 1 : 0);
  Member& held_by = members_[next];
  held_by.key = key;
  held_by.is_process = is_process;
  held_by.is_busy = held_by.is_busy || is_busy;
  if (held_by.name.empty()) held_by.name = holding.holder_name;
  if (held_by.remark.empty()) held_by.remark = is_busy ? "at a full CPU" : remark_on_holder(waiter);
  // That the busy one of several threads is at work on this request is a guess.
  graph_.add_wait(waiter.id, info->task.thread->tid, next,
                  blocker.certain && (!is_busy || holder.is_one_thread()));
}

// The survey has described only the threads that sleep in a wait, and the first thread of each holder.
void ChainFinder::describe_members(const std::deque<Waiter>& waiters) {
  FlatMap<bool> asleep;
  for (const Waiter& waiter : waiters) {
    if (waiter.thread != nullptr) asleep[waiter.key] = true;
  }
  std::vector<uint64_t> keys;
  members_.for_each([&](uint64_t /*vertex*/, const Member& member) {
    if (asleep.insert(member.key).second) keys.push_back(member.key);
  });
  tools_.tracker.describe(keys, WISH_ALWAYS);
}

std::shared_ptr<const ChainLink> ChainFinder::link_of(uint64_t vertex) {
  Member& member = *members_.find(vertex);
  if (member.link) return member.link;
  TrackedThread gone{.record = {.state = 'Z'}};
  TrackedThread* known = tools_.tracker.find(member.key);
  TrackedThread& thread = known != nullptr ? *known : gone;
  if (!thread.stack) thread.stack = tools_.labels.stack(thread.record.stack);
  const auto info = tools_.table.by_key(member.key);
  ChainLink link{.task = info ? info->task : Task::all(unknown_label()),
                 .is_process = member.is_process,
                 .stack = thread.stack,
                 .state = thread.record.state,
                 .condition = member.remark,
                 .is_busy = member.is_busy};
  link.name = member.name.empty() ? link.task.thread->name : member.name;
  if (member.stall != nullptr) {
    const Wait& wait = *member.stall->wait;
    link.type = wait.type;
    link.lock = wait.lock;
    link.phrase = wait.phrase;
    link.is_open_ended = wait.is_open_ended;
    link.is_on_peer = wait.kind->cause == Cause::peer;
  } else if (is_stopped_or_frozen(thread.record) || (member.remark.empty() && !member.is_process)) {
    // One thread's turn on a CPU says nothing of its process.
    link.condition = condition_of(thread.record);
  } else if (!member.is_process && !member.is_busy && thread.record.state == 'R' &&
             (thread.record.flags & THREAD_ON_CPU) == 0) {
    link.condition += ", but " + condition_of(thread.record);
  }
  return member.link = std::make_shared<ChainLink>(std::move(link));
}

void ChainFinder::list(const Waiter& waiter, Waits& into) {
  const WaitGraph::Chain path = graph_.follow(waiter.id);
  auto chain = std::make_shared<Chain>();
  for (const uint64_t vertex : path.tasks) chain->links.push_back(link_of(vertex));
  chain->left_out = path.left_out;
  chain->certain = path.certain && path.tasks.size() > 1;
  chain->deadlock = path.deadlock;
  chain->age_ns = tick_ns_ - waiter.since_ns;
  int64_t& found_age_ns =
      waiter.polled != nullptr ? waiter.polled->found_age_ns : waiter.thread->found_age_ns;
  if (found_age_ns < 0) found_age_ns = chain->age_ns;
  chain->found_age_ns = found_age_ns;

  const Wait& wait = *waiter.wait;
  ListedWait listed{waiter.key, chain->age_ns, wait.kind, wait.in_fault, wait.function};
  const Waiter* last = members_.find(path.tasks.back())->stall;
  if (last != nullptr && last->holding().culprit.is_known()) {
    add_ending(*last, last == &waiter, path.certain, *chain);
    listed.device = last->wait->device;
  } else if (last != nullptr && !last->sighting->settled && last->sighting->holders.empty()) {
    // The search for its holder has been put off, so the root may be further on.
    chain->certain = false;
  }
  if (chain->ends_in_task()) listed.root = chain->links.back()->task;
  listed.end = chain->end;
  listed.certain = chain->certain;
  listed.is_retried = wait.is_retried;
  chain->is_further_wait = !into.listed.emplace(waiter.key, std::move(listed)).second;
  into.chains.push_back(std::move(chain));
}

// A thread that is blocked has that one wait. An event loop has the oldest for each endpoint.
std::vector<const Waiter*> ChainFinder::choose_listed(const std::deque<Waiter>& waiters) {
  std::vector<const Waiter*> chosen;
  std::vector<const Waiter*> polled;
  FlatMap<bool> taken;
  for (const Waiter& waiter : waiters) {
    if (!waiter.is_stalled() || waiter.is_for_client || waiter.holding().only_for_others) continue;
    if (waiter.polled != nullptr) {
      polled.push_back(&waiter);
    } else if (waiter.thread->watched) {
      chosen.push_back(&waiter);
      taken[waiter.key] = true;
    }
  }
  std::ranges::stable_sort(polled, {}, &Waiter::since_ns);
  for (const Waiter* waiter : polled) {
    const auto info = tools_.table.by_key(waiter->key);
    const TrackedThread* thread = tools_.tracker.find(waiter->key);
    if (info && info->watched && thread != nullptr && !is_stopped_or_frozen(thread->record) &&
        taken.find(waiter->key) == nullptr &&
        taken.insert(mix(waiter->key, hash_text(waiter->wait->lock->name))).second)
      chosen.push_back(waiter);
  }
  return chosen;
}

void ChainFinder::find(const std::vector<uint64_t>& waiting, Waits& into) {
  std::vector<uint64_t> in_order = waiting;
  std::ranges::sort(in_order);
  WaitSurvey survey(tools_, tick_ns_, in_order);
  WaitJudge(tools_, tick_ns_, blockers_).judge(survey.waiters());
  for (const Waiter& waiter : survey.waiters()) {
    if (waiter.is_stalled()) add_step(waiter);
  }
  describe_members(survey.waiters());
  for (const Waiter* waiter : choose_listed(survey.waiters())) list(*waiter, into);
  for (const Waiter& waiter : survey.waiters()) {
    if (waiter.wait->for_work && waiter.thread->watched) into.idle.insert(waiter.key);
  }
}

}  // namespace kerntop
