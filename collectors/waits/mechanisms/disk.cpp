// Waits for a page, a journal or a block request.
#include <linux/magic.h>
#include <sys/stat.h>

#include "collectors/waits/mechanisms/device_mapper.hpp"
#include "collectors/waits/paths.hpp"

namespace kerntop {
namespace {

Holding disk_as_holder(const std::string& disk, bool certain) {
  return disk.empty() ? Holding{} : Holding{.certain = certain, .culprit = {Culprit::Kind::disk, disk}};
}

// It is named for `name` or, if that is empty, the device.
Wait wait_for_device(Sleeper& sleeper, const KernelObject& device, const WaitKind& kind,
                     const std::string& name, bool certain) {
  const std::string disk = block_device_name(device);
  Wait wait = named_wait(device, kind, name.empty() ? disk : name);
  wait.object = mix(wait.object, certain ? 1 : 0);
  wait.in_fault = sleeper.is(THREAD_IN_FAULT) || sleeper.is_in({"handle_mm_fault"});
  wait.device = static_cast<uint32_t>(device.number("block_device.bd_dev"));
  wait.look = [disk, certain](Lookups&) { return disk_as_holder(disk, certain); };
  return wait;
}

// A commit cannot begin while tasks are still adding to its transaction, and nothing says which they are.
bool awaits_handles(const KernelObject& journal) {
  constexpr uint64_t kLocked = 1;
  const KernelObject running = journal.follow("journal_s.j_running_transaction");
  return running.number("transaction_s.t_state") == kLocked && running.number("transaction_s.t_updates") != 0;
}

// The functions that wait for a buffer often leave no frame, so it is known by the bit and by its device.
KernelObject device_of_awaited_buffer(Sleeper& sleeper) {
  KernelMemory& memory = sleeper.memory;
  const auto ordinary = [&](const KernelObject& guess) {
    return memory.at(memory.is_ordinary(guess.address(), sleeper.record.task) ? guess.address() : 0);
  };
  if (!sleeper.is(THREAD_IN_IOWAIT)) return memory.at(0);
  const KernelObject key =
      sleeper.queue_entry().container("wait_bit_queue_entry.wq_entry").member("wait_bit_queue_entry.key");
  const KernelObject device =
      ordinary(ordinary(key.pointer()).container("buffer_head.b_state").follow("buffer_head.b_bdev"));
  const KernelObject inode = device.container("bdev_inode.bdev").member("bdev_inode.vfs_inode");
  // A journal has bits of its own, such as for a buffer that is being committed.
  enum : uint64_t { kLocked = 2, kFirstOfJournal = 16 };
  const uint64_t bit = key.number("wait_bit_key.bit_nr");
  const bool is_buffer = (bit == kLocked || bit >= kFirstOfJournal) &&
                         ordinary(inode.follow("inode.i_sb")).number("super_block.s_magic") == BDEVFS_MAGIC;
  return is_buffer ? device : memory.at(0);
}

// A flusher makes no call, but has the file that it writes on its stack. Earlier work may have left others.
KernelObject device_of_flushed_files(Sleeper& sleeper) {
  KernelObject device = sleeper.memory.at(0);
  for (const KernelObject& inode : sleeper.inodes_on_stack()) {
    const KernelObject own = device_under(inode);
    if (own && device && own != device) return sleeper.memory.at(0);
    if (own) device = own;
  }
  return device;
}

}  // namespace

std::optional<Wait> page_wait(Sleeper& sleeper) {
  enum : uint64_t { kLockedBit = 0, kAnonymous = 1 };
  if (!sleeper.is(THREAD_IN_IOWAIT) || !sleeper.is_in({"folio_wait_bit", "wait_on_page_bit", "__folio_lock"}))
    return std::nullopt;
  const KernelObject waiter = sleeper.queue_entry().container("wait_page_queue.wait");
  const KernelObject page = waiter.follow("wait_page_queue.folio");
  const KernelObject mapping = page.follow("page.mapping");
  const KernelObject inode =
      (mapping.address() & kAnonymous) == 0 ? mapping.follow("address_space.host") : sleeper.memory.at(0);
  if (!inode || inode.follow("inode.i_mapping") != mapping) return std::nullopt;
  sleeper.memory.source().notice_modules();
  if (auto wait = wait_for_fuse_daemon(sleeper, inode.follow("inode.i_sb"))) return wait;
  if (auto wait = wait_for_held_device(sleeper, device_under(inode))) return wait;
  if (auto wait = wait_for_nfs_server(sleeper, inode.follow("inode.i_sb"))) return wait;

  // A page that is locked and has its contents is not being read: some task holds it, and nothing says which.
  const auto* up_to_date = sleeper.memory.layout("PG_uptodate");
  const bool is_written = waiter.number("wait_page_queue.bit_nr") != kLockedBit;
  const bool for_disk =
      is_written || (up_to_date != nullptr && (page.number("page.flags") >> up_to_date->offset & 1U) == 0);
  const std::string path = path_of_inode(inode, sleeper.task());
  const WaitKind& kind = is_written ? waits::page_writeback : for_disk ? waits::page_read : waits::page_lock;
  Wait wait = wait_for_device(sleeper, device_under(inode), kind, path, for_disk);
  wait.phrase = path.empty() ? "for a page" : "for a page of " + path;
  return wait;
}

std::optional<Wait> journal_wait(Sleeper& sleeper) {
  if (!sleeper.is(THREAD_BLOCKED) || sleeper.is(THREAD_IN_IOWAIT) ||
      !sleeper.is_in(
          {"jbd2_log_wait_commit", "wait_transaction_", "add_transaction_credits", "start_this_handle"}))
    return std::nullopt;
  KernelMemory& memory = sleeper.memory;
  memory.source().notice_modules();
  for (const KernelObject& head : sleeper.queue_heads()) {
    for (const Id queue : {Id("journal_s.j_wait_done_commit"), Id("journal_s.j_wait_transaction_locked")}) {
      const KernelObject journal = head.container(queue);
      const KernelObject super_block = journal.follow("journal_s.j_private");
      if (!memory.is_ordinary(super_block.address(), sleeper.record.task) ||
          super_block.number("super_block.s_magic") != EXT4_SUPER_MAGIC ||
          super_block.follow("super_block.s_bdev") != journal.follow("journal_s.j_fs_dev"))
        continue;
      if (auto held = wait_for_held_device(sleeper, journal.follow("journal_s.j_dev"))) return held;
      Wait wait =
          wait_for_device(sleeper, journal.follow("journal_s.j_dev"), waits::journal_commit, "", true);
      wait.phrase = "for a journal commit";
      wait.look = [journal, disk = wait.name](Lookups&) {
        return disk_as_holder(awaits_handles(journal) ? "" : disk, true);
      };
      return wait;
    }
  }
  return std::nullopt;
}

std::optional<Wait> disk_wait(Sleeper& sleeper) {
  if (!sleeper.is(THREAD_BLOCKED)) return std::nullopt;
  KernelObject device = device_of_awaited_buffer(sleeper);
  if (!device &&
      !sleeper.is_in({"submit_bio_wait", "blk_io_schedule", "__iomap_dio_rw", "__blkdev_direct_IO",
                      "blkdev_direct_IO", "blk_mq_get_tag", "rq_qos_wait", "xlog_wait", "xlog_cil_force"}))
    return std::nullopt;
  if (!device &&
      sleeper.calls({CALL_read, CALL_write, CALL_pread64, CALL_pwrite64, CALL_readv, CALL_writev, CALL_preadv,
                     CALL_pwritev, CALL_preadv2, CALL_pwritev2, CALL_fsync, CALL_fdatasync, CALL_syncfs,
                     CALL_fallocate, CALL_ftruncate}) &&
      !sleeper.is_in({"handle_mm_fault", "try_to_free_"})) {
    device = device_under(sleeper.file_argument(0).follow("file.f_mapping").follow("address_space.host"));
  }
  if (auto held = device ? wait_for_held_device(sleeper, device) : device_mapper_wait(sleeper)) return held;
  const bool is_guess = !device && sleeper.is_in({"wb_writeback"});
  if (is_guess) device = device_of_flushed_files(sleeper);
  Wait wait = wait_for_device(sleeper, device, waits::disk_request, "", !is_guess);
  wait.phrase = "for a request";
  return wait;
}

}  // namespace kerntop
