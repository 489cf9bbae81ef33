#include "collectors/tabs/blame/disk_clients.hpp"

#include <cmath>

namespace kerntop {
namespace {

constexpr double kHalfLifeNs = 10.0 * kSecond;
constexpr double kForgottenBytes = 512;
// The most that a journal or a tree adds to a client's request, and to its bytes.
constexpr double kMostBytesPerRequest = 256 << 10;
constexpr double kMostBytesPerByte = 4;
// Only the largest few would get rows of their own.
constexpr size_t kMostClients = 16;

uint64_t work_key(uint32_t device, bool reads) { return mix(device, reads ? 1 : 0); }

std::vector<DiskClients::Client> as_shares(std::vector<DiskClients::Client> clients) {
  std::ranges::stable_sort(clients, std::greater(), &DiskClients::Client::share);
  clients.resize(std::min(clients.size(), kMostClients));
  double total = 0;
  for (const DiskClients::Client& client : clients) total += client.share;
  for (DiskClients::Client& client : clients) client.share /= total;
  return clients;
}

}  // namespace

uint64_t sender_key(const Task& task) {
  return mix(task.process->key, !is_named(*task.process) && task.cgroup ? task.cgroup->key : 0);
}

void DiskClients::add(Table& table, const Work& work, const Entry& entry) {
  Entry& known = table[work_key(work.device, work.reads)][sender_key(entry.task)];
  known = {entry.task, entry.certain, known.bytes + entry.bytes, known.requests + entry.requests};
}

void DiskClients::fade(int64_t elapsed_ns) {
  const double left = std::exp2(-static_cast<double>(elapsed_ns) / kHalfLifeNs);
  recent_.erase_if([&](FlatMap<Entry>& entries) {
    entries.erase_if([&](Entry& entry) {
      entry.requests *= left;
      entry.bytes *= left;
      return entry.bytes < kForgottenBytes;
    });
    return entries.size() == 0;
  });
}

void DiskClients::begin(const DiskBatches& batches) {
  present_.clear();
  for (const auto& batch : batches) {
    fade(batch->interval_ns);
    open_files_ = batch->open_files;
    for (const DiskWriter& dirtier : batch->dirtiers)
      add(recent_, {dirtier.device}, {dirtier.task, true, static_cast<double>(dirtier.bytes)});
  }
}

void DiskClients::note(const Task& task, bool certain, const Work& work, Value requests) {
  // A flush has no bytes, but is work all the same.
  constexpr Value kLeastRequestBytes = 4096;
  const Entry entry{task, certain, static_cast<double>(std::max(work.bytes, requests * kLeastRequestBytes)),
                    static_cast<double>(requests)};
  if (entry.bytes <= 0) return;
  add(present_, work, entry);
  add(recent_, work, entry);
}

std::vector<DiskClients::Client> DiskClients::accounting_for(Table& table, uint32_t device,
                                                             const Work& work) {
  FlatMap<Entry>* entries = table.find(work_key(device, work.reads));
  if (entries == nullptr) return {};
  std::vector<Client> clients;
  double most_bytes = 0;
  entries->for_each([&](uint64_t /*key*/, const Entry& entry) {
    clients.push_back({entry.task, entry.certain && device == work.device, entry.bytes});
    most_bytes += entry.bytes * kMostBytesPerByte + entry.requests * kMostBytesPerRequest;
  });
  return static_cast<double>(work.bytes) <= most_bytes ? as_shares(std::move(clients))
                                                       : std::vector<Client>();
}

std::vector<DiskClients::Client> DiskClients::behind(const Work& work) {
  std::vector<Client> clients = accounting_for(present_, work.device, work);
  if (clients.empty()) clients = accounting_for(recent_, work.device, work);
  // btrfs writes what it has compressed from pages that belong to no file.
  if (clients.empty()) clients = accounting_for(recent_, ANY_BTRFS_DEVICE, work);
  return clients;
}

std::vector<DiskClients::Client> DiskClients::likely_behind(const Work& work) {
  std::vector<Client> clients = behind(work);
  if (!clients.empty() || !open_files_ || work.reads) return clients;
  for (const OpenFile& file : *open_files_) {
    if (file.writer.device == work.device &&
        file.writer.bytes * static_cast<Value>(kMostBytesPerByte) >= work.bytes)
      clients.push_back({file.writer.task, false, static_cast<double>(file.writer.bytes)});
  }
  return as_shares(std::move(clients));
}

uint32_t DiskClients::device_written_by(const Label& process) const {
  uint32_t device = 0;
  for (const OpenFile& file : open_files_ ? std::span(*open_files_) : std::span<const OpenFile>()) {
    if (file.writer.task.process->key != process.key || file.writer.device == device) continue;
    if (device != 0) return 0;
    device = file.writer.device;
  }
  return device != ANY_BTRFS_DEVICE ? device : 0;
}

}  // namespace kerntop
