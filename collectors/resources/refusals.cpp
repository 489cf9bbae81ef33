#include "collectors/resources/refusals.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

// Long enough for a program that tries again each second. The first look is what the first frames go by.
constexpr int64_t kLookNs = 1200 * kMillisecond;
constexpr int64_t kFirstLookNs = 3 * kSecond;
constexpr int64_t kShortestPauseNs = 10 * kSecond;
constexpr int64_t kLongestPauseNs = 120 * kSecond;
constexpr int64_t kPauseForNewSuspectNs = 3 * kSecond;
constexpr int64_t kRememberedNs = 30 * kSecond;
constexpr size_t kMostRefusals = 256;

}  // namespace

RefusedCalls::RefusedCalls(Kernel& kernel)
    : programs_(kernel.part<ResourcePrograms>()), table_(kernel.bpf_tasks().table()) {}

const std::vector<Refusal>& RefusedCalls::recent(const Census& census) {
  std::erase_if(recent_, [&](const Refusal& each) { return census.time_ns - each.seen_ns > kRememberedNs; });
  for (const auto& entry : programs_.take_refusals()) {
    const refusal_key& key = entry.first;
    auto known = std::ranges::find_if(
        recent_, [&](const Refusal& each) { return std::memcmp(&each.key, &key, sizeof key) == 0; });
    if (known == recent_.end()) {
      const std::optional<Someone> who = someone(table_, key.process);
      if (!who) continue;
      if (recent_.size() == kMostRefusals)
        recent_.erase(std::ranges::min_element(recent_, {}, &Refusal::seen_ns));
      const census_process* process = census.find(key.process);
      known = recent_.insert(recent_.end(), {key, *who, process != nullptr ? *process : census_process{}});
    }
    known->count += static_cast<Value>(entry.second);
    known->seen_ns = census.time_ns;
  }
  return recent_;
}

void RefusedCalls::plan(const std::vector<uint64_t>& suspects, bool found_some) {
  const int64_t now_ns = monotonic_ns();
  const std::lock_guard lock(mutex_);
  suspected_ns_.erase_if([&](int64_t time_ns) { return now_ns - time_ns > kLongestPauseNs; });
  const bool any_new =
      std::ranges::any_of(suspects, [&](uint64_t key) { return suspected_ns_.find(key) == nullptr; });
  if (found_some) pause_ns_ = kShortestPauseNs;
  const bool due =
      !hook_ && !suspects.empty() && now_ns >= look_ends_ns_ + (any_new ? kPauseForNewSuspectNs : pause_ns_);
  if (due) {
    pause_ns_ = any_new ? kShortestPauseNs : std::min(2 * pause_ns_, kLongestPauseNs);
    const int64_t length_ns = look_ends_ns_ == 0 ? kFirstLookNs : kLookNs;
    look_ends_ns_ = now_ns + length_ns;
    hook_.emplace(programs_.refusal_hook());
  }
  // A suspect stays new until a look has covered it.
  for (const uint64_t key : suspects) {
    if (hook_ || suspected_ns_.find(key) != nullptr) suspected_ns_[key] = now_ns;
  }
}

void RefusedCalls::end_look_if_due() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && monotonic_ns() >= look_ends_ns_) hook_.reset();
}

}  // namespace kerntop
