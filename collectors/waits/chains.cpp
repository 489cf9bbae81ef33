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

// Where the last wait of a chain is for something that is no task.
void add_ending(const Waiter& last, bool is_first, bool path_is_certain, Chain& chain) {
  // A task that keeps others waiting while it waits for a disk is still the one to look at.
  if (!is_first && last.wait->kind->cause == Cause::disk) {
    chain.beyond = last.holding().culprit;
    return;
  }
  chain.end = last.holding().culprit;
  chain.end_condition = last.holding().condition;
  chain.certain = path_is_certain && last.holding().certain;
}

}  // namespace

void ChainFinder::add_step(const Waiter& waiter) {
  const Holding& holding = waiter.holding();
  Member& own = members_[waiter.id];
  own.thread = waiter.thread;
  own.stall = &waiter;
  if (!holding.waiter_name.empty() && waiter.sighting->waiters.size() == 1) own.name = holding.waiter_name;

  const Blocker blocker = blockers_.of(waiter);
  const auto info = tools_.table.by_key(waiter.key());
  if (blocker.holder == nullptr || !info) return;
  const bool is_process = blocker.wait == nullptr && !blocker.holder->is_one_thread();
  // As the end of a chain, a holder is a vertex of its own, whatever its threads wait for.
  const uint64_t next =
      blocker.wait != nullptr ? blocker.wait->id : mix(blocker.holder->key, is_process ? 1 : 0);
  Member& held_by = members_[next];
  held_by.thread = blocker.wait != nullptr ? blocker.wait->thread : blocker.holder->thread;
  held_by.is_process = is_process;
  if (held_by.name.empty()) held_by.name = holding.holder_name;
  if (held_by.remark.empty()) held_by.remark = holding.condition;
  graph_.add_wait(waiter.id, info->task.thread->tid, next, blocker.certain);
}

std::shared_ptr<const ChainLink> ChainFinder::link_of(uint64_t vertex) {
  Member& member = *members_.find(vertex);
  if (member.link) return member.link;
  TrackedThread& thread = *member.thread;
  if (!thread.stack) thread.stack = tools_.labels.stack(thread.record.stack);
  const auto info = tools_.table.by_key(thread.record.key);
  ChainLink link{.task = info ? info->task : Task::all(unknown_label()),
                 .is_process = member.is_process,
                 .stack = thread.stack,
                 .state = thread.record.state,
                 .condition = member.remark};
  link.name = member.name.empty() ? link.task.thread->name : member.name;
  if (member.stall != nullptr) {
    const Wait& wait = *member.stall->wait;
    link.type = wait.type;
    link.lock = wait.lock;
    link.phrase = wait.phrase;
  } else if (is_stopped_or_frozen(thread.record) || (member.remark.empty() && !member.is_process)) {
    // One thread's turn on a CPU says nothing of its process.
    link.condition = condition_of(thread.record);
  } else if (!member.is_process && thread.record.state == 'R' && (thread.record.flags & THREAD_ON_CPU) == 0) {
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
  if (waiter.thread->found_age_ns < 0) waiter.thread->found_age_ns = chain->age_ns;
  chain->found_age_ns = waiter.thread->found_age_ns;

  const Wait& wait = *waiter.wait;
  ListedWait listed{waiter.key(), chain->age_ns, wait.kind, wait.in_fault, wait.function};
  const Waiter* last = members_.find(path.tasks.back())->stall;
  if (last != nullptr && last->holding().culprit.is_known()) {
    add_ending(*last, last == &waiter, path.certain, *chain);
    listed.device = last->wait->device;
  }
  if (chain->ends_in_task()) listed.root = chain->links.back()->task;
  listed.end = chain->end;
  listed.certain = chain->certain;
  into.listed.emplace(waiter.key(), std::move(listed));
  into.chains.push_back(std::move(chain));
}

void ChainFinder::find(const std::vector<uint64_t>& waiting, Waits& into) {
  std::vector<uint64_t> in_order = waiting;
  std::ranges::sort(in_order);
  WaitSurvey survey(tools_, tick_ns_, in_order);
  WaitJudge(tools_, tick_ns_, blockers_).judge(survey.waiters());
  for (const Waiter& waiter : survey.waiters()) {
    if (waiter.is_stalled()) add_step(waiter);
  }
  for (const Waiter& waiter : survey.waiters()) {
    if (!waiter.thread->watched) continue;
    if (waiter.is_stalled()) list(waiter, into);
    if (waiter.wait->for_work) into.idle.insert(waiter.key());
  }
}

}  // namespace kerntop
