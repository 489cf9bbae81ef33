#include "collectors/tabs/blame/stacked_work.hpp"

namespace kerntop {
namespace {

// Parity and journals make a member disk move up to twice the bytes that were asked for.
constexpr Value kMostAmplification = 2;
// Some layers count a request when it is sent, so one that is in flight may still bring this much.
constexpr Value kLargeRequestBytes = 1 << 20;
// Less than this is the layers' bookkeeping.
constexpr Value kLeastUpkeepBytesPerSecond = 1 << 20;

// What was asked of one piece of hardware, through all that is built on it.
struct Demand {
  Value stacked_bytes = 0;  // by the kernel's counts for the top layers
  Value syncing_bytes = 0;
  Culprit sync;
};

FlatMap<Demand> demands_by_hardware(const Disks& disks, const DiskLoads& loads) {
  FlatMap<Demand> demands;
  for (const Disks::Disk& disk : disks.all()) {
    const DiskLoad* load = disk.is_stacked() && disk.number == disk.whole ? loads.of(disk.number) : nullptr;
    if (load == nullptr) continue;
    for (const uint32_t hardware : disk.hardware) {
      Demand& demand = demands[hardware];
      if (!disk.is_held) demand.stacked_bytes += load->bytes + load->in_flight_before * kLargeRequestBytes;
      if (load->sync_bytes <= demand.syncing_bytes) continue;
      demand.syncing_bytes = load->sync_bytes;
      demand.sync = {Culprit::Kind::raid_sync, load->sync_action + " of " + disk.label->name};
    }
  }
  return demands;
}

// The part of the hardware's work that nobody asked for.
double unasked_share(const DiskLoad& load, const Demand& demand, Value asked_bytes, int64_t interval_ns) {
  if (load.bytes == 0) return demand.sync.is_known() ? 1 : 0;
  Value unasked_bytes = load.bytes - asked_bytes;
  if (demand.sync.is_known()) {
    unasked_bytes = std::clamp(unasked_bytes, std::min(demand.syncing_bytes, load.bytes), load.bytes);
  } else if (unasked_bytes < kLeastUpkeepBytesPerSecond * (interval_ns / kMillisecond) / 1000) {
    return 0;
  }
  return static_cast<double>(unasked_bytes) / static_cast<double>(load.bytes);
}

}  // namespace

std::vector<DiskUser> work_of_stacked_devices(const Disks& disks, const DiskLoads& loads,
                                              const std::vector<DiskUser>& users) {
  std::vector<DiskUser> found;
  demands_by_hardware(disks, loads).for_each([&](uint64_t number, const Demand& demand) {
    const auto hardware = static_cast<uint32_t>(number);
    const DiskLoad* load = loads.of(hardware);
    if (load == nullptr || (load->bytes == 0 && load->in_flight == 0)) return;
    Value direct_bytes = 0;
    Value stacked_bytes = 0;
    double users_ns = 0;
    for (const DiskUser& user : users) {
      if (!disks.lies_on(user.device, hardware)) continue;
      (user.device == hardware ? direct_bytes : stacked_bytes) += user.bytes;
      users_ns += user.on_device_ns;
    }
    const Value asked_bytes =
        direct_bytes + kMostAmplification * std::max(stacked_bytes, demand.stacked_bytes);
    const auto queue_ns = static_cast<double>(
        std::max(load->wait_ns, std::min(load->in_flight, load->in_flight_before) * loads.interval_ns()));
    // Bytes overstate a slow sweep beside scattered requests, and time overstates requests that were split.
    const double unasked_ns = std::min(
        queue_ns * unasked_share(*load, demand, asked_bytes, loads.interval_ns()), queue_ns - users_ns);
    if (unasked_ns <= 0) return;
    const bool syncs = demand.sync.is_known();
    found.push_back(
        {.thing = syncs ? demand.sync : Culprit{Culprit::Kind::volume_upkeep, disks.label(hardware)->name},
         .device = hardware,
         .certain = syncs,
         .on_device_ns = unasked_ns,
         .moments = UINT64_MAX,
         // No hook sees these requests, so they are taken to be of the device's mean size.
         .bulk = bulk_of(load->requests, load->bytes)});
  });
  return found;
}

}  // namespace kerntop
