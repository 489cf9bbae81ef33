#include "collectors/tabs/blame/disk_loads.hpp"

#include <charconv>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

// A disk that does less than this is at fault itself. An old spinning one does several times as much.
constexpr Value kLongestRequestNs = 25 * kMillisecond;
constexpr Value kLeastBytesPerSecond = 4 << 20;
// Some devices complete a deep queue in bursts. Requests in flight excuse a lull, as if each were this large.
constexpr Value kQueuedRequestBytes = 1 << 20;
constexpr Value kLongestLullNs = 6 * kSecond;

// The columns of /proc/diskstats.
enum Column : size_t {
  kMajor,
  kMinor,
  kReads = 3,
  kSectorsRead = 5,
  kReadingMs,
  kWrites,
  kSectorsWritten = 9,
  kWritingMs,
  kInFlight,
  kDiscards = 14,
  kSectorsDiscarded = 16,
  kDiscardingMs,
  kColumns,
};
constexpr Value kSectorBytes = 512;

}  // namespace

Value excusable_ns(Value requests, Value bytes) {
  return requests * kLongestRequestNs + bytes / (kLeastBytesPerSecond / 1000) * kMillisecond;
}

std::optional<std::pair<uint32_t, DiskLoads::Counts>> DiskLoads::parse(std::string_view line) {
  std::array<Value, kColumns> column{};
  for (Value& value : column) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (line.empty()) return std::nullopt;
    std::from_chars(line.data(), line.data() + line.size(), value);
    line.remove_prefix(std::min(line.find(' '), line.size()));
  }
  return std::pair(Disks::number(column[kMajor], column[kMinor]),
                   Counts{column[kReads] + column[kWrites] + column[kDiscards],
                          (column[kSectorsRead] + column[kSectorsWritten]) * kSectorBytes,
                          column[kSectorsDiscarded] * kSectorBytes,
                          (column[kReadingMs] + column[kWritingMs] + column[kDiscardingMs]) * kMillisecond,
                          column[kInFlight]});
}

DiskLoad DiskLoads::load_between(const Counts& before, Counts& now) const {
  // The times wrap at 32 bits, and a device's number may pass to another.
  const auto growth = [&](Value Counts::*count) { return std::max<Value>(now.*count - before.*count, 0); };
  DiskLoad load{growth(&Counts::requests), growth(&Counts::bytes), growth(&Counts::wait_ns), now.in_flight,
                before.in_flight};
  const Value lull_ns = std::min(excusable_ns(0, now.in_flight * kQueuedRequestBytes), kLongestLullNs);
  load.excused_ns = excusable_ns(load.requests, load.bytes + growth(&Counts::discarded_bytes)) +
                    std::min(before.credit_ns, lull_ns);
  if (now.in_flight > 0) now.credit_ns = std::max<Value>(load.excused_ns - interval_ns_, 0);
  return load;
}

void DiskLoads::add_syncs(const Disks& disks) {
  for (const Disks::Disk& disk : disks.all()) {
    DiskLoad* load = disk.is_array ? loads_.find(disk.number) : nullptr;
    if (load == nullptr) continue;
    // It is "none" while the array is idle, or waits for another's turn to end.
    const Value kibibytes_per_second =
        number_after(read_file(disk.folder + "/md/sync_speed").value_or(""), "").value_or(0);
    if (kibibytes_per_second <= 0) continue;
    const std::vector<std::string> action =
        split(read_file(disk.folder + "/md/sync_action").value_or(""), "\n");
    if (action.empty() || action[0] == "idle" || action[0] == "frozen") continue;
    load->sync_action = action[0] == "recover" ? "recovery" : action[0];
    load->sync_bytes = kibibytes_per_second * 1024 * (interval_ns_ / kMillisecond) / 1000;
  }
}

void DiskLoads::update(int64_t now_ns, std::string_view diskstats, const Disks& disks) {
  interval_ns_ = now_ns - std::exchange(read_ns_, now_ns);
  const FlatMap<Counts> earlier = std::exchange(counts_, {});
  loads_.clear();
  for (const std::string& line : split(diskstats, "\n")) {
    auto parsed = parse(line);
    if (!parsed) continue;
    auto& [device, counts] = *parsed;
    if (const Counts* before = earlier.find(device)) loads_[device] = load_between(*before, counts);
    counts_[device] = counts;
  }
  add_syncs(disks);
}

}  // namespace kerntop
