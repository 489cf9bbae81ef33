#include "collectors/resources/open_files.hpp"

#include <unistd.h>

#include "collectors/kernel/kernel.hpp"

namespace kerntop {
namespace {

// Beyond this many, what is shared may count twice.
constexpr size_t kMostCountedInodes = 250'000;
constexpr size_t kMostCachedFiles = 16;
constexpr uint64_t kLeastCachedBytes = 1 << 20;

uint64_t group_key(uint64_t process, uint32_t device, bool deleted) {
  return mix(mix(process, device), deleted ? 1 : 0);
}

}  // namespace

// A pipe's contents are its reader's, who has not taken them.
void OpenFilesTally::add_buffer(const descriptor_record& record, uint32_t place) {
  const bool is_pipe = record.kind == DESCRIPTOR_PIPE;
  const bool writer = is_pipe && (record.flags & DESCRIPTOR_WRITES) != 0;
  const auto bytes = static_cast<Value>(record.bytes);
  if (Buffer* known = counted_.find(record.inode)) {
    if (writer || !known->credited_to_writer) return;
    all_.processes[known->place].second.pipe_bytes -= bytes;
    *known = {place, false};
  } else if (counted_.size() < kMostCountedInodes) {
    counted_[record.inode] = {place, writer};
  } else if (writer) {
    return;
  }
  OpenFiles::OfProcess& process = all_.processes[place].second;
  (is_pipe ? process.pipe_bytes : process.socket_bytes) += bytes;
}

void OpenFilesTally::trim_cached() {
  std::ranges::sort(all_.most_cached, std::greater(), &descriptor_record::cached_bytes);
  all_.most_cached.resize(std::min(all_.most_cached.size(), kMostCachedFiles));
}

void OpenFilesTally::add_file(const descriptor_record& record, OpenFiles::OfProcess& process) {
  const bool deleted = (record.flags & DESCRIPTOR_DELETED) != 0;
  const bool writes = (record.flags & DESCRIPTOR_WRITES) != 0;
  const bool in_memory = (record.flags & DESCRIPTOR_IN_MEMORY) != 0;
  const bool cached = record.cached_bytes >= kLeastCachedBytes;
  process.last_file = record.number;
  if (!deleted && !writes && !cached) return;
  const auto is_first = [&](uint64_t key) {
    return record.bytes + record.cached_bytes > 0 &&
           (counted_.size() >= kMostCountedInodes || counted_.insert(key).second);
  };
  if (cached && is_first(record.inode)) all_.most_cached.push_back(record);
  if (all_.most_cached.size() > 4 * kMostCachedFiles) trim_cached();
  // To read a file that has a name is not to hold it.
  if (!deleted && !writes) return;

  const auto [place, is_new] = groups_.insert(group_key(record.process, record.device, deleted));
  if (is_new) {
    *place = static_cast<uint32_t>(all_.groups.size());
    all_.groups.push_back(
        {.process = record.process, .device = record.device, .deleted = deleted, .largest = record});
  }
  OpenFiles::Group& group = all_.groups[*place];
  group.writes = group.writes || writes;
  if (record.bytes > group.largest.bytes) group.largest = record;
  if (!is_first(mix(record.inode, 1))) return;
  group.bytes += static_cast<Value>(record.bytes);
  if (in_memory) process.shared_bytes += static_cast<Value>(record.bytes);
}

void OpenFilesTally::add(const descriptor_record& record) {
  if (all_.processes.empty() || all_.processes.back().first != record.process) {
    all_.places[record.process] = static_cast<uint32_t>(all_.processes.size());
    all_.processes.emplace_back(record.process, OpenFiles::OfProcess());
  }
  OpenFiles::OfProcess& process = all_.processes.back().second;
  ++process.counts.at(record.kind);
  if ((record.flags & DESCRIPTOR_PEER_CLOSED) != 0) ++process.peer_closed;
  if ((record.flags & DESCRIPTOR_LOCAL_PORT) != 0) ++process.local_ports;
  if (record.kind == DESCRIPTOR_FILE) {
    add_file(record, process);
  } else if (record.bytes > 0) {
    add_buffer(record, static_cast<uint32_t>(all_.processes.size() - 1));
  }
}

OpenFiles OpenFilesTally::finish(const OpenFiles* before) {
  trim_cached();
  for (auto& [key, process] : all_.processes) {
    // A pipe may have grown between the looks at its two ends.
    process.pipe_bytes = std::max<Value>(process.pipe_bytes, 0);
    all_.pipe_bytes += process.pipe_bytes;
    all_.socket_bytes += process.socket_bytes;
  }
  if (before == nullptr) return std::move(all_);
  for (OpenFiles::Group& group : all_.groups) group.gained_bytes = group.bytes;
  for (const OpenFiles::Group& old : before->groups) {
    if (const uint32_t* place = groups_.find(group_key(old.process, old.device, old.deleted)))
      all_.groups[*place].gained_bytes -= old.bytes;
  }
  return std::move(all_);
}

DescriptorWalks::DescriptorWalks(Kernel& kernel)
    : programs_(kernel.part<ResourcePrograms>()), queued_(kernel.part<QueuedBytes>()) {}

OpenFiles DescriptorWalks::walk() {
  // Between pieces of this size it leaves the CPU to others, and notices the end of the run.
  constexpr size_t kPiece = 20'000;
  const CpuTimer timer;
  OpenFilesTally tally;
  size_t count = 0;
  programs_.each_descriptor([&](const descriptor_record& record) {
    tally.add(record);
    if (++count % kPiece == 0 && !worker_.rest(kMillisecond)) fail("it was stopped");
  });
  OpenFiles found = tally.finish(worker_.latest().get());
  queued_.pipes = found.pipe_bytes;
  queued_.sockets = found.socket_bytes;
  found.time_ns = monotonic_ns();
  found.cost_ns = timer.spent_ns();
  return found;
}

std::shared_ptr<const OpenFiles> DescriptorWalks::refresh(bool suspected, int64_t deadline_ns) {
  // The pause after a walk, as a multiple of its cost.
  constexpr int64_t kPauseWhenSuspected = 1000;
  constexpr int64_t kUsualPause = 5000;
  constexpr int64_t kLeastUsualPauseNs = 10 * kSecond;
  // The first few come at once, since they are what tells a rate in the first frames.
  constexpr int kEarlyWalks = 5;
  constexpr int64_t kMostEarlyCostNs = 250 * kMillisecond;
  const auto last = worker_.latest();
  const int early_walks = suspected ? kEarlyWalks : 2;
  const bool early = !last || (walks_ < early_walks && last->cost_ns * walks_ <= kMostEarlyCostNs);
  const auto pause_ns = [&] {
    return suspected ? last->cost_ns * kPauseWhenSuspected
                     : std::max(last->cost_ns * kUsualPause, kLeastUsualPauseNs);
  };
  const bool due = early || monotonic_ns() - last->time_ns >= pause_ns();
  const bool begun = due && worker_.begin([this] { return walk(); });
  if (begun) ++walks_;
  // One that is known to take longer is not waited for.
  const bool worth_waiting = !last || (begun && monotonic_ns() + last->cost_ns < deadline_ns);
  return worker_.latest(worth_waiting ? deadline_ns : 0);
}

std::string path_of_descriptor(int32_t pid, uint32_t number) {
  std::string path(PATH_BYTES, '\0');
  const ssize_t length =
      readlink(fmt::format("/proc/{}/fd/{}", pid, number).c_str(), path.data(), path.size());
  path.resize(static_cast<size_t>(std::max<ssize_t>(length, 0)));
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) path.resize(path.size() - kMark.size());
  return path;
}

}  // namespace kerntop
