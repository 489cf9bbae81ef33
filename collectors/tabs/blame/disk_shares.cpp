#include "collectors/tabs/blame/disk_shares.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/text.hpp"
#include "collectors/probes/stalls.hpp"

namespace kerntop {

DiskShares::DiskShares(const DiskBatches& batches) {
  FlatMap<size_t> places;
  for (const auto& batch : batches) {
    disks_ = batch->disks;
    throttles_ = batch->throttles;
    for (const DiskUse& use : batch->uses) {
      const bool nameless = !is_named(*use.task.process);
      const uint64_t cgroup = nameless && use.task.cgroup ? use.task.cgroup->key : 0;
      const auto [place, created] = places.insert(mix(mix(use.task.process->key, cgroup), use.device));
      if (created) {
        *place = users_.size();
        users_.push_back({use.task, use.device, use.owner_type == OWNER_KERNEL_THREAD});
        if (!nameless) processes_[use.task.process->key].users.push_back(*place);
      }
      users_[*place].on_device_ns += static_cast<double>(use.on_device_ns);
      users_[*place].moments |= use.moments;
    }
  }
}

void DiskShares::note_waiting(const Task& victim, Value waited_ns) {
  if (waited_ns > 0) processes_[victim.process->key].waited_ns += waited_ns;
}

bool DiskShares::has_requests(const Task& victim) {
  const Process* process = processes_.find(victim.process->key);
  return process != nullptr && !process->users.empty();
}

uint32_t DiskShares::device_for(const Process& process, const Wait& wait, bool& certain) const {
  const uint32_t named = disks_->whole(wait.device);
  const User* busiest = nullptr;
  certain = true;
  if (named != 0 && wait.device_is_sure) return named;
  for (const size_t index : process.users) {
    const User& user = users_[index];
    if (user.device == named) return named;
    if (busiest == nullptr || user.on_device_ns > busiest->on_device_ns) busiest = &user;
  }
  // A thread waits for what others have sent only on the file system that it writes to.
  const bool shared =
      wait.subject == WaitWords::Subject::shared_write || wait.subject == WaitWords::Subject::dirty_limit;
  certain = process.users.size() == 1 && !(shared && named != 0);
  if (shared && named != 0) return named;
  return busiest != nullptr ? busiest->device : 0;
}

const DiskThrottle* DiskShares::throttle_for(const Task& victim, uint32_t device, const Wait& wait) const {
  using Subject = WaitWords::Subject;
  const bool reads = wait.subject != Subject::dirty_limit;
  const bool writes = wait.subject != Subject::page_read;
  const DiskThrottle* latest = nullptr;
  for (const DiskThrottle& throttle : throttles_) {
    const bool applies = (device == 0 || throttle.device == device) && (throttle.writes ? writes : reads) &&
                         is_within(victim.cgroup, *throttle.cgroup);
    if (applies && (latest == nullptr || throttle.seen_ns > latest->seen_ns)) latest = &throttle;
  }
  return latest;
}

std::vector<Charge> DiskShares::rivals(uint32_t device, uint64_t moments, bool certain) {
  std::vector<Charge> found;
  // A journal's thread writes on behalf of processes, so it is a culprit only where none of them is.
  for (const bool kernel_threads : {false, true}) {
    for (User& user : users_) {
      const uint64_t shared = user.moments & moments;
      if (user.kernel_thread != kernel_threads || shared == 0 || user.on_device_ns <= 0 ||
          !disks_->compete(user.device, device))
        continue;
      CulpritLabels& culprit = user.culprits.at(certain ? 1 : 0);
      if (!culprit.label) culprit = CulpritLabels::of(user.task, certain);
      found.push_back({.culprit = culprit,
                       .weight = user.on_device_ns * std::popcount(shared) / std::popcount(user.moments)});
    }
    if (!found.empty()) return found;
  }
  return {{.culprit = CulpritLabels::unknown(), .weight = 1}};
}

std::vector<Charge> DiskShares::charges(const Task& victim, const Wait& wait) {
  const Process& process = processes_[victim.process->key];
  bool certain = false;
  uint32_t device = device_for(process, wait, certain);
  const DiskThrottle* throttle = throttle_for(victim, device, wait);
  if (throttle != nullptr) device = throttle->device;

  // Under io.max, the device is to blame for no more than the time that the victim's requests spent on it.
  double on_device = throttle == nullptr && wait.subject != WaitWords::Subject::dirty_limit ? 1 : 0;
  for (const size_t index : process.users) {
    if (throttle != nullptr && users_[index].device == device &&
        wait.subject != WaitWords::Subject::dirty_limit)
      on_device = std::min(1.0, users_[index].on_device_ns / static_cast<double>(process.waited_ns + 1));
  }
  std::vector<Charge> found = rivals(device, device != 0 ? wait.moments : 0, certain);
  double total = 0;
  for (const Charge& charge : found) total += charge.weight;
  for (Charge& charge : found) charge.weight *= on_device / total;
  if (on_device < 1) {
    found.push_back({.culprit = throttle != nullptr
                                    ? CulpritLabels::named({Culprit::Kind::io_max}, throttle->cgroup)
                                    : CulpritLabels::named({Culprit::Kind::dirty_limit}),
                     .weight = 1 - on_device});
  }
  const LabelPtr name = device != 0 ? disks_->label(device) : nullptr;
  for (Charge& charge : found) charge.device = name;
  return found;
}

std::vector<Field> DiskShares::values(const Label& cgroup) const {
  std::vector<std::string> limits;
  for (const DiskThrottle& throttle : throttles_) {
    if (throttle.cgroup->key != cgroup.key) continue;
    const char direction = throttle.writes ? 'w' : 'r';
    std::string limit = disks_->label(throttle.device)->name;
    if (throttle.bytes_per_second != kUnknown)
      limit += fmt::format(" {}bps={}", direction, format_value(Unit::bytes, throttle.bytes_per_second));
    if (throttle.per_second != kUnknown) limit += fmt::format(" {}iops={}", direction, throttle.per_second);
    limits.push_back(std::move(limit));
  }
  if (limits.empty()) return {};
  std::sort(limits.begin(), limits.end());
  return {{"io_limit", join(limits, ", ")}};
}

}  // namespace kerntop
