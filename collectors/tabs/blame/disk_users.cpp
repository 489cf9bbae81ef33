#include "collectors/tabs/blame/disk_users.hpp"

#include "collectors/probes/stalls.hpp"
#include "collectors/tabs/blame/stacked_work.hpp"
#include "collectors/tasks/kernel_threads.hpp"

namespace kerntop {
namespace {

// A flusher can wait this long for a slow disk between two requests.
constexpr int64_t kRelayLastsNs = 10 * kSecond;
// The hooks' count of requests in flight and the kernel's are read a moment apart.
constexpr Value kLeastUnseenRequests = 4;
// A deep queue from before the start is writeback, whose requests are at least this large.
constexpr Value kUnseenRequestBytes = 512 << 10;

bool is_for_writers(const DiskUse& use) {
  return use.owner_type == OWNER_KERNEL_THREAD && employer_of(*use.task.process) == Employer::writers;
}

DiskClients::Work work_in(const DiskUse& use, uint32_t device) {
  // A discard's bytes are none that anybody moves.
  return {device, use.operation == DISK_READ, use.operation == DISK_DISCARD ? 0 : use.all_bytes()};
}

// `share` of the requests, as sent on somebody's behalf.
DiskUser part_of(const DiskUse& use, double share) {
  return {.task = use.task,
          .device = use.device,
          .certain = use.certain,
          .requests = static_cast<Value>(static_cast<double>(use.requests) * share),
          .bytes = static_cast<Value>(static_cast<double>(use.bytes) * share),
          .busy_ns = use.busy_ns,
          .on_device_ns = static_cast<double>(use.on_device_ns) * share,
          .moments = use.moments,
          .bulk = bulk_of(use.requests + use.in_flight, work_in(use, use.device).bytes)};
}

template <typename Visit>
void each_use(const DiskBatches& batches, Visit visit) {
  for (const auto& batch : batches) std::ranges::for_each(batch->uses, visit);
}

}  // namespace

std::vector<uint32_t> DiskUsers::with_backing(uint32_t device) const {
  std::vector<uint32_t> devices{device};
  if (backing_.size() == 0) return devices;
  for (const uint32_t hardware : disks_->hardware_under(device)) {
    if (const uint32_t* backing = backing_.find(hardware)) devices.push_back(*backing);
  }
  return devices;
}

bool DiskUsers::passes(const DiskThrottle& throttle, const LabelPtr& cgroup, uint32_t device) const {
  return is_within(cgroup, *throttle.cgroup) && std::ranges::any_of(with_backing(device), [&](uint32_t each) {
           return disks_->lies_on(each, throttle.device);
         });
}

// The hooks time a request from when the top layer's io.max lets it go. Any other limit's delay is in that
// time, so the requests are taken to have been on the device for as long as the average one was.
Value DiskUsers::most_time_on_device(const DiskUse& use, const DiskLoads& loads) const {
  Value most_ns = INT64_MAX;
  for (const DiskThrottle& throttle : throttles_) {
    const bool delays = throttle.limit == Culprit::Kind::io_cost ||
                        (throttle.device != use.device && throttle.writes == (use.operation != DISK_READ));
    if (!delays || !passes(throttle, use.task.cgroup, use.device)) continue;
    const DiskLoad* load = loads.of(throttle.device);
    const Value each_ns = load != nullptr && load->requests > 0 ? load->wait_ns / load->requests : 0;
    most_ns = std::min(most_ns, use.requests * each_ns);
  }
  return most_ns;
}

void DiskUsers::add(const DiskUser& part) {
  const uint64_t sender = part.thing.is_known() ? hash_text(part.thing.subject) : sender_key(part.task);
  const auto [place, is_new] = places_.insert(mix(mix(sender, part.device), part.sent_itself ? 1 : 0));
  if (is_new) {
    *place = users_.size();
    users_.push_back(part);
    return;
  }
  DiskUser& user = users_[*place];
  if (part.on_device_ns > user.on_device_ns) user.certain = part.certain;
  user.requests += part.requests;
  user.bytes += part.bytes;
  user.busy_ns += part.busy_ns;
  user.on_device_ns += part.on_device_ns;
  if (user.on_device_ns > 0) user.bulk += (part.bulk - user.bulk) * part.on_device_ns / user.on_device_ns;
  user.moments |= part.moments;
}

void DiskUsers::add_own(const DiskUse& use, const DiskLoads& loads) {
  const Value most_ns = most_time_on_device(use, loads);
  DiskUser user = part_of(use, 1);
  user.sent_itself = true;
  user.busy_ns = std::min(use.busy_ns, most_ns);
  user.on_device_ns = static_cast<double>(std::min(use.on_device_ns, most_ns));
  add(user);
}

void DiskUsers::add_for(const std::vector<DiskClients::Client>& clients, const DiskUse& use) {
  for (const DiskClients::Client& client : clients) {
    DiskUser user = part_of(use, client.share);
    user.task = client.task;
    user.certain = client.certain;
    add(user);
  }
}

void DiskUsers::add_for_loop(const DiskUse& use) {
  const std::vector<DiskClients::Client> clients = clients_.likely_behind(work_in(use, use.loop));
  add_for(clients, use);
  // The journal of the file system below works for them too.
  for (const DiskClients::Client& client : clients) {
    const DiskUser part = part_of(use, client.share);
    clients_.note(client.task, client.certain, {use.device, use.operation == DISK_READ, part.bytes},
                  part.requests);
  }
  if (!clients.empty()) return;
  DiskUser loop = part_of(use, 1);
  if (use.loop != 0) loop.thing = {Culprit::Kind::disk, disks_->label(use.loop)->name};
  add(loop);
}

void DiskUsers::add_for_writers(const DiskUse& use, const DiskLoads& loads) {
  const std::vector<DiskClients::Client> clients = clients_.behind(work_in(use, use.device));
  clients.empty() ? add_own(use, loads) : add_for(clients, use);
}

// Requests that were sent before kerntop started are seen only when they complete, and a deep queue takes
// long.
void DiskUsers::add_unseen(const DiskBatch& latest, const DiskLoads& loads) {
  if (!unseen_) {
    unseen_.emplace();
    for (const Disks::Disk& disk : disks_->all()) {
      if (disk.number == disk.whole && !disk.is_held) (*unseen_)[disk.number] = INT64_MAX;
    }
    return;
  }
  FlatMap<Value> still_unseen;
  unseen_->for_each([&](uint64_t number, Value before) {
    const auto device = static_cast<uint32_t>(number);
    const DiskLoad* load = loads.of(device);
    if (load == nullptr) return;
    Value unseen = std::min(load->in_flight, load->in_flight_before);
    for (const DiskUse& use : latest.uses) unseen -= use.device == device ? use.in_flight : 0;
    unseen = std::min(unseen, before);
    if (unseen < kLeastUnseenRequests) return;
    still_unseen[device] = unseen;
    const DiskUse use{.task = Task::all(unknown_label()),
                      .device = device,
                      .operation = DISK_WRITE,
                      .in_flight = unseen,
                      .in_flight_bytes = unseen * kUnseenRequestBytes,
                      .on_device_ns = unseen * interval_ns_,
                      .busy_ns = interval_ns_,
                      .moments = UINT64_MAX};
    const auto clients = clients_.likely_behind(work_in(use, device));
    clients.empty() ? add(part_of(use, 1)) : add_for(clients, use);
  });
  unseen_ = std::move(still_unseen);
}

void DiskUsers::begin(const DiskBatches& batches) {
  users_.clear();
  places_.clear();
  clients_.begin(batches);
  interval_ns_ = 0;
  relays_.for_each([](uint64_t /*pid*/, Relay& relay) { relay.bytes = 0; });
  for (const auto& batch : batches) {
    if (std::exchange(disks_, batch->disks) != batch->disks) backing_.clear();
    throttles_ = batch->throttles;
    interval_ns_ += batch->interval_ns;
    for (const DiskWriter& relay : batch->relays) {
      if (relay.task.process->pid != 0 && relay.device != 0)
        relays_[static_cast<uint32_t>(relay.task.process->pid)] = {relay.device, relay.bytes, batch->tick_ns};
    }
    relays_.erase_if([&](const Relay& relay) { return relay.seen_ns < batch->tick_ns - kRelayLastsNs; });
  }
  each_use(batches, [&](const DiskUse& use) {
    if (use.owner_type == OWNER_LOOP && use.loop != 0) backing_[use.loop] = use.device;
  });
}

void DiskUsers::update(const DiskBatches& batches, const DiskLoads& loads) {
  begin(batches);
  // Without the hooks, all that a disk did would seem to have been asked for by nobody.
  if (batches.empty() || batches.back()->coverage == 0) return;
  // Each pass finds the clients for the next.
  each_use(batches, [&](const DiskUse& use) {
    if (use.owner_type == OWNER_LOOP || is_for_writers(use)) return;
    add_own(use, loads);
    clients_.note(use.task, use.certain, work_in(use, use.device), use.requests + use.in_flight);
  });
  each_use(batches, [&](const DiskUse& use) {
    if (use.owner_type == OWNER_LOOP) add_for_loop(use);
  });
  each_use(batches, [&](const DiskUse& use) {
    if (is_for_writers(use)) add_for_writers(use, loads);
  });
  add_unseen(*batches.back(), loads);
  for (const DiskUser& user : work_of_stacked_devices(*disks_, loads, users_)) add(user);
}

}  // namespace kerntop
