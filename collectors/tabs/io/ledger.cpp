#include "collectors/tabs/io/ledger.hpp"

#include "bpf/io/io.h"

namespace kerntop {

IoTotals& IoLedger::totals(Thread& thread, uint32_t call, uint32_t error) {
  for (Outcome& outcome : thread.outcomes) {
    if (outcome.call == call && outcome.error == error) return outcome.totals;
  }
  return thread.outcomes.emplace_back(Outcome{call, error, {}}).totals;
}

void IoLedger::merge_into_other(Thread& thread) {
  for (const Outcome& outcome : std::exchange(thread.outcomes, {}))
    totals(other_, outcome.call, outcome.error).add(outcome.totals);
}

void IoLedger::make_room() {
  const auto weight = [](const Thread& thread) {
    Value sum = 0;
    for (const Outcome& outcome : thread.outcomes)
      sum = saturating_sum(sum, saturating_sum(outcome.totals.bytes, outcome.totals.calls));
    return sum;
  };
  std::vector<Value> weights;
  threads_.for_each([&](uint64_t /*tid*/, const Thread& thread) { weights.push_back(weight(thread)); });
  std::nth_element(weights.begin(), weights.begin() + kMostThreads, weights.end(), std::greater());
  threads_.erase_if([&](Thread& thread) {
    const bool doomed = thread.call == kIoCalls.size() && weight(thread) <= weights[kMostThreads];
    if (doomed) merge_into_other(thread);
    return doomed;
  });
  room_ = threads_.size() + kMostThreads;
}

inline IoLedger::Thread& IoLedger::thread(int32_t tid, int64_t time_ns) {
  Thread* known = threads_.find(static_cast<uint32_t>(tid));
  const bool current = known != nullptr && known->epoch == epoch_ && time_ns < known->info.tid_reused_ns;
  return current ? *known : resolve(tid, time_ns);
}

IoLedger::Thread& IoLedger::resolve(int32_t tid, int64_t time_ns) {
  if (threads_.size() >= room_ && threads_.find(static_cast<uint32_t>(tid)) == nullptr) make_room();

  Thread& thread = threads_[static_cast<uint32_t>(tid)];
  ThreadInfo info = tasks_.resolve(tid, time_ns);
  if (thread.epoch != 0 && thread.info.task.thread->key != info.task.thread->key) {
    if (displaced_.size() == kMostThreads) merge_into_other(thread);
    if (!thread.outcomes.empty()) displaced_.push_back(thread);
    thread = {};
  }
  thread.info = std::move(info);
  thread.epoch = epoch_;
  return thread;
}

void IoLedger::forget_calls() {
  threads_.for_each([](uint64_t /*tid*/, Thread& thread) {
    thread.call = kIoCalls.size();
    thread.interruption.reset();
  });
}

void IoLedger::enter(int32_t tid, int64_t time_ns, size_t call, Value requested_bytes) {
  Thread& caller = thread(tid, time_ns);
  caller.call = time_ns >= caller.info.watched_since_ns ? call : kIoCalls.size();
  caller.interruption.reset();
  caller.entered_ns = time_ns;
  caller.requested_bytes = requested_bytes;
}

void IoLedger::leave(int32_t tid, int64_t time_ns, size_t call, int64_t result, bool source_has_entries) {
  constexpr int64_t kLargestErrno = 4095;
  Thread& caller = thread(tid, time_ns);
  const bool paired = std::exchange(caller.call, kIoCalls.size()) == call;
  caller.interruption.reset();
  if ((source_has_entries && !paired) || !caller.info.watched) return;
  const IoTotals once{1, paired ? caller.requested_bytes : kUnknown, std::max<Value>(result, 0),
                      paired && timed_ ? std::max<Value>(time_ns - caller.entered_ns, 0) : kUnknown};
  if (IS_RESTART_CODE(result)) {
    caller.interruption = {static_cast<uint32_t>(call), result, once};
    return;
  }
  const auto error = static_cast<uint32_t>(result < 0 ? -std::max(result, -kLargestErrno) : 0);
  totals(caller, static_cast<uint32_t>(call), error).add(once);
}

void IoLedger::handle_signal(int32_t tid, uint64_t flags) {
  Thread* caller = threads_.find(static_cast<uint32_t>(tid));
  if (caller == nullptr) return;
  const auto pending = std::exchange(caller->interruption, std::nullopt);
  if (pending && FAILS_WHEN_HANDLED(pending->code, flags))
    totals(*caller, pending->call, INTERRUPTED_ERROR).add(pending->totals);
}

void IoLedger::take(SnapshotBuilder& into) {
  const auto report = [&](Thread& thread) {
    if (thread.outcomes.empty()) return;
    const Task task = attribution_.refresh(thread.info.task);
    for (const Outcome& outcome : thread.outcomes)
      add_io_fact(into, task, outcome.call, error_label(outcome.error), nullptr, outcome.totals);
    thread.outcomes.clear();
  };
  for (Thread& thread : std::exchange(displaced_, {})) report(thread);
  threads_.erase_if([&](Thread& thread) {
    report(thread);
    // The return of a call may be lost along with its task. Stand-ins have no tid, and are never in the
    // table.
    const Label& label = *thread.info.task.thread;
    return (thread.call == kIoCalls.size() && !thread.interruption) || !thread.info.watched ||
           (label.tid != 0 && !tasks_.table().by_key(label.key));
  });
  other_.info.task = Task::all(other_label());
  report(other_);
  room_ = threads_.size() + 2 * kMostThreads;
  attribution_.announce_changes(into);
}

}  // namespace kerntop
