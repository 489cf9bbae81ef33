#include "collectors/tabs/blame/lock_holders.hpp"

namespace kerntop {
namespace {

constexpr size_t kMostHoldersLookedAt = 3;
constexpr double kLeastShareOfInterval = 0.05;
// A look can miss the call that takes the lock, so one that found a file stands for this long.
constexpr int64_t kActivityLastsNs = 5 * kSecond;

}  // namespace

void LockHolders::note(const Task& victim, const ThreadEvidence& evidence) {
  for (const ThreadEvidence::Sleep& sleep : evidence.sleeps) {
    const auto info =
        sleep.is_on_kernel_lock() ? tasks_.by_key(tasks_.current_key(sleep.holder)) : std::nullopt;
    if (!info || info->task.process->pid == 0 || info->task.process->key == victim.process->key) continue;
    Holder& holder = holders_[info->task.thread->key];
    holder = {info->task.thread, holder.caused_ns + sleep.weight};
  }
}

void LockHolders::look(int64_t tick_ns, int64_t interval_ns, const Look& look_at) {
  std::vector<Holder> worst;
  std::exchange(holders_, {}).for_each([&](uint64_t /*key*/, const Holder& holder) {
    if (holder.caused_ns >= kLeastShareOfInterval * static_cast<double>(interval_ns)) worst.push_back(holder);
  });
  std::ranges::sort(worst, std::greater(), &Holder::caused_ns);
  worst.resize(std::min(worst.size(), kMostHoldersLookedAt));
  activities_.erase_if(
      [&](const Activity& activity) { return activity.seen_ns < tick_ns - kActivityLastsNs; });
  for (const Holder& holder : worst) {
    std::string words = look_at(*holder.thread);
    const auto pid = static_cast<uint32_t>(holder.thread->pid);
    const bool has_file = words.find('/') != std::string::npos;
    if (has_file || (!words.empty() && activities_.find(pid) == nullptr))
      activities_[pid] = {std::move(words), tick_ns};
  }
}

LabelPtr LockHolders::described(const LabelPtr& culprit) const {
  const Activity* activity = activities_.find(static_cast<uint32_t>(culprit->pid));
  if (activity == nullptr) return culprit;
  auto label = std::make_shared<Label>(*culprit);
  label->fields.push_back({"doing", activity->words});
  return label;
}

}  // namespace kerntop
