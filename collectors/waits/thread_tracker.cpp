#include "collectors/waits/thread_tracker.hpp"

#include "collectors/stacks/kernel_names.hpp"

namespace kerntop {
namespace {

constexpr auto kLongEnoughNs = static_cast<int64_t>(STUCK_AFTER_NS);

bool is_same_sleep(const thread_record& earlier, const thread_record& later) {
  return (earlier.flags & later.flags & THREAD_ASLEEP) != 0 &&
         earlier.voluntary_switches == later.voluntary_switches &&
         earlier.forced_switches == later.forced_switches;
}

}  // namespace

TrackedThread* ThreadTracker::find(uint64_t key) {
  for (auto* table : {&threads_, &aside_}) {
    if (const auto found = table->find(key); found != table->end()) return &found->second;
  }
  return nullptr;
}

// The threads that have done anything but sleep, and have slept enough to be in a long wait now.
std::vector<uint64_t> ThreadTracker::stirred_threads(const SchedProbe::Batches& batches) {
  std::vector<uint64_t> stirred = memory_.source().retrying_threads();
  for (const auto& batch : batches) {
    const int64_t interval_ns = batch->tick_ns - std::exchange(batch_ns_, batch->tick_ns);
    FlatMap<bool> young;
    const auto consider = [&](const ThreadTimes& times) {
      const uint32_t kind = times.latest_kind;
      if (times.time_ns.at(kind) == interval_ns && (IS_SLEEP_TIME(kind) || kind == TIME_STOPPED)) return;
      const uint64_t key = times.task.thread->key;
      const bool never_ran = times.time_ns[TIME_RUN] + times.time_ns[TIME_RUNNABLE] == 0;
      const bool slept_long = kind >= TIME_SLEEP && (never_ran || times.unbroken_ns >= kLongEnoughNs);
      if (slept_long || batch->any_stuck || threads_.contains(key) || aside_.contains(key)) {
        stirred.push_back(key);
      } else if (kind >= TIME_SLEEP) {
        young.insert(key);
      }
      unsettled_.erase(key);
    };
    batch->each_thread(consider, interval_ns);
    // Those that are left have not woken since they were found too young.
    unsettled_.for_each([&](uint64_t key, bool /*present*/) { stirred.push_back(key); });
    unsettled_ = std::move(young);
  }
  std::sort(stirred.begin(), stirred.end());
  stirred.erase(std::unique(stirred.begin(), stirred.end()), stirred.end());
  return stirred;
}

void ThreadTracker::check_tripwires() {
  std::vector<uint64_t> keys;
  std::vector<uint64_t> words;
  tripwires_.for_each([&](uint64_t key, const Tripwire& tripwire) {
    keys.push_back(key);
    words.push_back(tripwire.address);
  });
  if (!words.empty()) memory_.source().gather(words);
  for (size_t index = 0; index < keys.size(); ++index) {
    if (static_cast<uint32_t>(words[index]) == static_cast<uint32_t>(tripwires_.find(keys[index])->value))
      continue;
    tripwires_.erase(keys[index]);
    auto node = aside_.extract(keys[index]);
    node.mapped().content_ns = tick_ns_;
    threads_.insert(std::move(node));
  }
}

std::vector<uint64_t> ThreadTracker::advance(const SchedProbe::Batches& batches, int64_t tick_ns) {
  tick_ns_ = tick_ns;
  const std::vector<uint64_t> stirred = stirred_threads(batches);
  for (const uint64_t key : stirred) {
    tripwires_.erase(key);
    threads_.insert(aside_.extract(key));
  }
  try {
    check_tripwires();
    describe(stirred, WISH_IF_WAITING);
  } catch (const Failure&) {
    // They may never stir again.
    for (const uint64_t key : stirred) unsettled_.insert(key);
    throw;
  }
  for (const uint64_t key : stirred) {
    if (const TrackedThread* thread = find(key); thread != nullptr && thread->described_ns != tick_ns_)
      threads_.erase(key);
  }
  std::vector<uint64_t> waiting;
  std::erase_if(threads_, [&](const auto& entry) {
    const auto& [key, thread] = entry;
    if (!thread.watched) return thread.described_ns < tick_ns_ - 10 * kSecond;
    // One that is too young is kept, since having been seen asleep may be all that tells its age.
    const bool is_unsettled = !thread.recognised && (thread.record.flags & THREAD_MAY_WAIT) != 0;
    if (is_unsettled) unsettled_.insert(key);
    if (thread.wait) waiting.push_back(key);
    return !thread.wait && !is_unsettled;
  });
  return waiting;
}

void ThreadTracker::describe(std::span<const uint64_t> keys, wish wanted) {
  std::vector<WaitSource::Question> questions;
  FlatMap<ThreadInfo> infos;
  table_.by_keys(keys, [&](size_t index, std::optional<ThreadInfo> info) {
    const TrackedThread* known = find(keys[index]);
    if (!info || (known != nullptr && known->described_ns == tick_ns_)) return;
    questions.push_back({keys[index], info->task.thread->tid, wanted});
    infos[keys[index]] = std::move(*info);
  });
  for (const thread_record& record : memory_.source().threads(questions)) {
    if (const ThreadInfo* info = infos.find(record.key)) learn(record, *info);
  }
}

void ThreadTracker::learn(const thread_record& record, const ThreadInfo& info) {
  TrackedThread* known = find(record.key);
  TrackedThread& thread = known != nullptr ? *known : threads_[record.key];
  uint64_t since_ns = record.since_ns;
  if (is_same_sleep(thread.record, record)) {
    since_ns = std::min<uint64_t>(since_ns, thread.record.since_ns);
  } else {
    const bool same_lock = record.lock != 0 && record.lock == thread.record.lock;
    thread = {.found_age_ns = same_lock ? thread.found_age_ns : -1};
    tripwires_.erase(record.key);
    threads_.insert(aside_.extract(record.key));
  }
  thread.record = record;
  thread.record.since_ns = since_ns;
  thread.watched = info.watched;
  thread.described_ns = tick_ns_;
  if (thread.recognised || (record.flags & THREAD_MAY_WAIT) == 0 ||
      tick_ns_ - static_cast<int64_t>(since_ns) < kLongEnoughNs)
    return;
  const uint64_t torn_before = memory_.torn_reads();
  Sleeper sleeper(memory_, labels_, thread.record, info.task.thread);
  thread.wait = recognise(sleeper);
  thread.recognised = memory_.torn_reads() == torn_before;
}

void ThreadTracker::set_aside(uint64_t key, uint64_t value) {
  auto node = threads_.extract(key);
  if (!node) return;
  tripwires_[key] = {node.mapped().wait->tripwire, value};
  aside_.insert(std::move(node));
}

std::unordered_set<uint64_t> ThreadTracker::woken(const std::vector<uint64_t>& keys) {
  std::vector<uint64_t> tasks(keys.size());
  std::transform(keys.begin(), keys.end(), tasks.begin(),
                 [&](uint64_t key) { return find(key)->record.task; });
  const std::vector<uint64_t> states = memory_.numbers(tasks, "task_struct.__state");
  const std::vector<uint64_t> on_cpu = memory_.numbers(tasks, "task_struct.on_cpu");
  const std::vector<uint64_t> voluntary = memory_.numbers(tasks, "task_struct.nvcsw");
  const std::vector<uint64_t> forced = memory_.numbers(tasks, "task_struct.nivcsw");
  std::unordered_set<uint64_t> found;
  for (size_t index = 0; index < keys.size(); ++index) {
    const thread_record& record = find(keys[index])->record;
    // What is known of such a wait was not read from the thread's stack.
    if (record.lock_type == LOCK_RETRIED_FILE) continue;
    if ((record.flags & THREAD_ASLEEP) == 0 || states[index] != record.state_bits || on_cpu[index] != 0 ||
        voluntary[index] != record.voluntary_switches || forced[index] != record.forced_switches)
      found.insert(keys[index]);
  }
  for (const uint64_t key : found) unsettled_.insert(key);
  return found;
}

}  // namespace kerntop
