#include "collectors/probes/earlier_writes.hpp"

#include "collectors/probes/stalls.hpp"

namespace kerntop {
namespace {

// The kernel writes dirty pages within 35 s, unless it is tuned otherwise.
constexpr int64_t kLongestLullNs = 40 * kSecond;
// A copy that is still under way dirties pages about as fast as they are written, and faster than all others.
constexpr double kLeastPace = 0.25;
constexpr double kLeastShareOfDirtying = 0.8;

bool is_unowned(const DiskUse& use) {
  return use.owner_type == OWNER_CGROUP && use.operation == DISK_WRITE && use.inode != 0;
}

// Of those that share a descriptor, as a shell does with its command, the one that has written the most.
const DiskWriter* opener_of(const DiskBatch& batch, uint64_t inode) {
  if (!batch.open_files) return nullptr;
  const std::vector<OpenFile>& files = *batch.open_files;
  const OpenFile* best = nullptr;
  for (auto file = std::ranges::lower_bound(files, inode, {}, &OpenFile::inode);
       file != files.end() && file->inode == inode; ++file) {
    if (best == nullptr || file->ever_written_bytes > best->ever_written_bytes) best = &*file;
  }
  return best != nullptr ? &best->writer : nullptr;
}

uint64_t place_key(const DiskUse& use) { return mix(use.task.cgroup->key, use.device); }

}  // namespace

Value EarlierWrites::unlisted_bytes(const DiskBatch& batch) {
  Value bytes = 0;
  for (const DiskUse& use : batch.uses)
    bytes += is_unowned(use) && opener_of(batch, use.inode) == nullptr ? use.all_bytes() : 0;
  return bytes;
}

void EarlierWrites::remember_dirtiers(const DiskBatch& batch) {
  for (const DiskWriter& dirtier : batch.dirtiers) {
    DiskWriter& known = dirtiers_[mix(dirtier.task.process->key, dirtier.device)];
    known = {dirtier.task, dirtier.watched, dirtier.device, known.bytes + dirtier.bytes};
  }
}

const DiskWriter* EarlierWrites::likely_writer(const DiskUse& use) {
  const DiskWriter* busiest = nullptr;
  Value all_bytes = 0;
  dirtiers_.for_each([&](uint64_t /*key*/, const DiskWriter& dirtier) {
    const bool same_device = dirtier.device == use.device || dirtier.device == ANY_BTRFS_DEVICE;
    if (!same_device || (is_named(*use.task.cgroup) && !is_within(dirtier.task.cgroup, *use.task.cgroup)))
      return;
    all_bytes += dirtier.bytes;
    if (busiest == nullptr || dirtier.bytes > busiest->bytes) busiest = &dirtier;
  });
  const double least_bytes = std::max(kLeastPace * static_cast<double>(unowned_bytes_[place_key(use)]),
                                      kLeastShareOfDirtying * static_cast<double>(all_bytes));
  return busiest != nullptr && static_cast<double>(busiest->bytes) > least_bytes ? busiest : nullptr;
}

void EarlierWrites::assign(DiskBatch& batch) {
  if (needed_ns_ == 0 || std::ranges::any_of(batch.uses, is_unowned)) needed_ns_ = batch.tick_ns;
  if (batch.tick_ns - needed_ns_ > kLongestLullNs) {
    dirtiers_.clear();
    unowned_bytes_.clear();
    return;
  }
  remember_dirtiers(batch);
  std::vector<DiskUse*> left;
  const auto give = [](DiskUse& use, const DiskWriter& writer, bool certain) {
    use.task = writer.task;
    use.watched = writer.watched;
    use.owner_type = OWNER_TASK;
    use.certain = certain;
  };
  for (DiskUse& use : batch.uses) {
    if (!is_unowned(use)) continue;
    if (const uint32_t loop = use.file ? batch.disks->loop_backed_by(use.file->name) : 0) {
      use.owner_type = OWNER_LOOP;
      use.loop = loop;
      use.watched = false;
    } else if (const DiskWriter* opener = opener_of(batch, use.inode)) {
      give(use, *opener, true);
    } else {
      // Requests in flight count only once they complete, or the pace would be compared with the queue.
      unowned_bytes_[place_key(use)] += use.bytes;
      left.push_back(&use);
    }
  }
  // One answer for each place, since there may be thousands of files.
  FlatMap<const DiskWriter*> answers;
  for (DiskUse* use : left) {
    const auto [writer, is_new] = answers.insert(place_key(*use));
    if (is_new) *writer = likely_writer(*use);
    if (*writer != nullptr) give(*use, **writer, false);
  }
}

}  // namespace kerntop
