#include "collectors/tabs/blame/disk_shares.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/text.hpp"
#include "collectors/probes/stalls.hpp"
#include "model/device_names.hpp"

namespace kerntop {

DiskShares::DiskShares(DiskUsers& users, const DiskLoads& loads) : users_(users), loads_(loads) {
  for (const DiskUser& user : users.all()) {
    if (user.sent_itself && is_named(*user.task.process))
      processes_[user.task.process->key].requests.push_back(&user);
  }
}

void DiskShares::note_waiting(const Task& victim, Value waited_ns) {
  if (waited_ns > 0) processes_[victim.process->key].waited_ns += waited_ns;
}

bool DiskShares::has_requests(const Task& victim) {
  const Process* process = processes_.find(victim.process->key);
  return process != nullptr && !process->requests.empty();
}

DiskShares::Device DiskShares::device_for(const Task& victim, const Process& process,
                                          const Wait& wait) const {
  const uint32_t named = users_.disks().whole(wait.device);
  if (named != 0 && wait.device_is_sure) return {named, true};
  const DiskUser* busiest = nullptr;
  for (const DiskUser* user : process.requests) {
    if (user->device == named) return {named, true};
    if (busiest == nullptr || user->on_device_ns > busiest->on_device_ns) busiest = user;
  }
  // A thread waits for what others have sent only on the file system that it writes to.
  using enum WaitWords::Subject;
  const bool shared = wait.subject == shared_write || wait.subject == dirty_limit;
  if (shared && named != 0) return {named, false};
  // Its wait began before kerntop did.
  if (shared && busiest == nullptr) return {users_.clients().device_written_by(*victim.process), false};
  return {busiest != nullptr ? busiest->device : 0, process.requests.size() == 1};
}

const DiskThrottle* DiskShares::throttle_for(const Task& victim, uint32_t device, const Wait& wait) const {
  using enum WaitWords::Subject;
  const bool reads = wait.subject != dirty_limit;
  const bool writes = wait.subject != page_read && wait.subject != swap_in;
  const DiskThrottle* latest = nullptr;
  for (const DiskThrottle& throttle : users_.throttles()) {
    const bool applies = (throttle.limit == Culprit::Kind::io_cost || (throttle.writes ? writes : reads)) &&
                         users_.passes(throttle, victim.cgroup, device != 0 ? device : throttle.device);
    if (applies && (latest == nullptr || throttle.seen_ns > latest->seen_ns)) latest = &throttle;
  }
  return latest;
}

// Its weight is the limit's part of the wait, or 0. A limit also tells the device, where nothing else does.
Charge DiskShares::limit_for(const Task& victim, const Process& process, const Wait& wait,
                             Device& device) const {
  using enum WaitWords::Subject;
  const DiskThrottle* throttle = throttle_for(victim, device.number, wait);
  if (throttle != nullptr && device.number == 0) device.number = throttle->device;
  if (wait.subject == io_cost || wait.subject == io_latency) {
    const Culprit limit{wait.subject == io_cost ? Culprit::Kind::io_cost : Culprit::Kind::io_latency};
    const bool is_seen = throttle != nullptr && throttle->limit == limit.kind;
    return {.culprit = CulpritLabels::named(limit, is_seen ? throttle->cgroup : victim.cgroup), .weight = 1};
  }
  if (throttle == nullptr) {
    if (wait.subject != dirty_limit) return {};
    return {.culprit = CulpritLabels::named({Culprit::Kind::dirty_limit}), .weight = 1};
  }
  // The device is to blame for no more than the time that the victim's requests spent on it.
  double on_device = 0;
  for (const DiskUser* user : process.requests) {
    if (user->device == device.number && wait.subject != dirty_limit)
      on_device = std::min(1.0, user->on_device_ns / static_cast<double>(process.waited_ns + 1));
  }
  return {.culprit = CulpritLabels::named({throttle->limit}, throttle->cgroup), .weight = 1 - on_device};
}

// The part of the time that it was busy which its work does not explain.
double DiskShares::slowness_of(uint32_t device) {
  const auto [slowness, is_new] = slowness_.insert(device);
  const DiskLoad* own = loads_.of(device);
  if (!is_new || own == nullptr) return *slowness;
  const bool stands_still = own->requests == 0 && own->in_flight > 0 && own->in_flight_before > 0;
  Value busy_ns = stands_still ? users_.interval_ns() : 0;
  Value seen_ns = 0;
  for (const DiskUser& user : users_.all()) {
    if (user.device != device) continue;
    busy_ns = std::max(busy_ns, std::min(user.busy_ns, users_.interval_ns()));
    seen_ns += excusable_ns(user.requests, user.bytes);
  }
  Value excused_ns = 0;
  for (const uint32_t each : users_.with_backing(device)) {
    for (const uint32_t hardware : users_.disks().hardware_under(each)) {
      if (const DiskLoad* load = loads_.of(hardware)) excused_ns += load->excused_ns;
    }
  }
  // Some devices keep no counts.
  excused_ns = std::max(excused_ns, seen_ns);
  if (busy_ns > excused_ns) *slowness = 1 - static_cast<double>(excused_ns) / static_cast<double>(busy_ns);
  return *slowness;
}

std::vector<Charge> DiskShares::rivals(Device device, uint64_t moments) {
  std::vector<Charge> found;
  const std::vector<uint32_t> devices = users_.with_backing(device.number);
  for (DiskUser& user : users_.all()) {
    const uint64_t shared = user.moments & moments;
    const auto competes = [&](uint32_t each) { return users_.disks().compete(user.device, each); };
    if (device.number == 0 || shared == 0 || user.on_device_ns <= 0 ||
        std::ranges::none_of(devices, competes))
      continue;
    found.push_back(
        {.culprit = user.culprit(device.is_sure),
         .weight = user.on_device_ns * user.bulk * std::popcount(shared) / std::popcount(user.moments)});
  }
  if (found.empty()) found.push_back({.culprit = CulpritLabels::unknown(), .weight = 1});
  return found;
}

std::vector<Charge> DiskShares::charges(const Task& victim, const Wait& wait) {
  const Process& process = processes_[victim.process->key];
  Device device = device_for(victim, process, wait);
  const Charge limit = limit_for(victim, process, wait, device);
  const LabelPtr name = device.number != 0 ? users_.disks().label(device.number) : nullptr;
  const double slow = (1 - limit.weight) * slowness_of(device.number);

  std::vector<Charge> found;
  append_scaled(found, rivals(device, wait.moments), 1 - limit.weight - slow);
  if (limit.weight > 0) found.push_back(limit);
  if (slow > 0 && name) {
    found.push_back(
        {.culprit = CulpritLabels::named({Culprit::Kind::disk, name->name}, nullptr, device.is_sure),
         .weight = slow});
  }
  for (Charge& charge : found) charge.device = name;
  return found;
}

uint32_t DiskShares::device_served_by(const Label& kernel_thread) const {
  const DiskUsers::Relay* relay = users_.relay_of(kernel_thread);
  return relay != nullptr ? relay->device : 0;
}

std::vector<Charge> DiskShares::served_by(const Label& kernel_thread) {
  // Workers do many jobs. One that has written less than this has used its CPU for something else.
  constexpr Value kBusyBytesPerSecond = 1 << 20;
  const DiskUsers::Relay* relay = users_.relay_of(kernel_thread);
  if (relay == nullptr || relay->bytes <= kBusyBytesPerSecond * (users_.interval_ns() / kMillisecond) / 1000)
    return {};
  std::vector<Charge> found;
  for (const DiskClients::Client& client : users_.clients().behind({relay->device, false, relay->bytes}))
    found.push_back({.culprit = CulpritLabels::of(client.task, false), .weight = client.share});
  return found;
}

std::vector<Field> DiskShares::values(const Label& cgroup) const {
  std::vector<std::string> limits;
  for (const DiskThrottle& throttle : users_.throttles()) {
    if (throttle.cgroup->key != cgroup.key || throttle.limit != Culprit::Kind::io_max) continue;
    const char direction = throttle.writes ? 'w' : 'r';
    std::string limit = usual_name(*users_.disks().label(throttle.device));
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
