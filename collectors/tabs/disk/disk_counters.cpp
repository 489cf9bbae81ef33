#include "collectors/tabs/disk/disk_counters.hpp"

#include <sstream>

namespace kerntop {

std::vector<DiskUse> DiskCounters::take(const std::string& statistics, const Disks& disks) {
  // Each of these operations has four columns from there on: requests, merges, sectors and milliseconds.
  constexpr std::array<std::pair<disk_operation, size_t>, 3> kColumns{
      {{DISK_READ, 0}, {DISK_WRITE, 4}, {DISK_DISCARD, 11}}};
  constexpr Value kSectorBytes = 512;
  FlatMap<Reading> earlier = std::exchange(readings_, {});
  std::vector<DiskUse> uses;
  std::istringstream lines(statistics);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    int64_t major_number = 0;
    int64_t minor_number = 0;
    std::string name;
    Reading now{};
    words >> major_number >> minor_number >> name;
    for (Value& count : now) words >> count;
    const uint32_t device = Disks::number(major_number, minor_number);
    const auto disk = std::ranges::find(disks.all(), device, &Disks::Disk::number);
    if (disk == disks.all().end() || disk->is_held || disks.whole(device) != device) continue;
    readings_[device] = now;
    const Reading* before = earlier.find(device);
    if (before == nullptr) continue;
    const auto growth = [&](size_t column) {
      return std::max<Value>(now.at(column) - before->at(column), 0);
    };
    for (const auto& [operation, first] : kColumns) {
      if (growth(first) == 0) continue;
      DiskUse& use = uses.emplace_back();
      use.task = Task::all(unknown_label());
      use.device = device;
      use.operation = operation;
      use.requests = growth(first);
      use.bytes = growth(first + 2) * kSectorBytes;
      use.wait_ns = growth(first + 3) * kMillisecond;
      use.errors = use.in_flight = kUnknown;
    }
  }
  return uses;
}

}  // namespace kerntop
