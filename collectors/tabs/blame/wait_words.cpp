#include "collectors/tabs/blame/wait_words.hpp"
#include "collectors/tabs/blame/charges.hpp"

#include <algorithm>

namespace kerntop {
namespace {

using Subject = WaitWords::Subject;

struct Phrase {
  const WaitKind& kind;
  Subject subject;
  std::vector<std::string_view> prefixes;  // of functions, less their leading underscores
};

// The first that is anywhere on the stack wins, so what a wait is for comes before how it is done.
const std::vector<Phrase>& phrases() {
  static const std::vector<Phrase> all{
      {waits::memory_high, Subject::memory_high, {"mem_cgroup_handle_over_high"}},
      {waits::compaction, Subject::reclaim, {"try_to_compact_pages", "compact_zone"}},
      {waits::reclaim,
       Subject::reclaim,
       {"try_to_free_", "do_try_to_free_pages", "reclaim_throttle", "shrink_node"}},
      {waits::oom_killer, Subject::reclaim, {"out_of_memory", "mem_cgroup_oom", "mem_cgroup_out_of_memory"}},
      {waits::userfaultfd, Subject::elsewhere, {"handle_userfault"}},
      {waits::fuse, Subject::elsewhere, {"fuse_", "request_wait_answer"}},
      {waits::network_file_system,
       Subject::elsewhere,
       {"nfs_", "nfs4_", "rpc_", "cifs_", "smb2_", "ceph_", "p9_", "v9fs_", "netfs_"}},
      {waits::dirty_throttling, Subject::dirty_limit, {"balance_dirty_pages"}},
      {waits::disk_queue, Subject::io_cost, {"ioc_rqos_throttle"}},
      {waits::disk_queue, Subject::io_latency, {"blkcg_iolatency_throttle"}},
      {waits::journal_checkpoint,
       Subject::shared_write,
       {"jbd2_log_wait_for_space", "jbd2_log_do_checkpoint", "xlog_grant_head_wait"}},
      {waits::journal_commit,
       Subject::shared_write,
       {"jbd2_log_wait_commit", "jbd2_complete_transaction", "jbd2_journal_commit_transaction",
        "wait_transaction_", "add_transaction_credits", "ext4_fc_commit", "xfs_log_force",
        "xlog_wait_on_iclog", "xlog_cil_force", "btrfs_commit_transaction", "btrfs_sync_log",
        "wait_current_trans", "wait_for_commit"}},
      {waits::cache_flush, Subject::own_request, {"blkdev_issue_flush"}},
      {waits::discard, Subject::own_request, {"blkdev_issue_discard"}},
      {waits::disk_queue, Subject::shared_write, {"blk_mq_get_tag", "rq_qos_wait", "wbt_wait"}},
      {waits::direct_io,
       Subject::own_request,
       {"iomap_dio_rw", "blkdev_direct_IO", "blockdev_direct_IO", "dio_await"}},
      {waits::page_writeback,
       Subject::shared_write,
       {"folio_wait_writeback", "wait_on_page_writeback", "filemap_fdatawait", "wb_wait_for_completion",
        "folio_wait_stable", "sync_inodes_sb", "inode_wait_for_writeback", "do_writepages",
        "btrfs_start_ordered_extent"}},
      {waits::swap_in, Subject::swap_in, {"do_swap_page", "shmem_swapin"}},
      {waits::major_fault, Subject::page_read, {"filemap_fault"}},
      {waits::page_read,
       Subject::page_read,
       {"filemap_read", "filemap_get_pages", "filemap_update_page", "filemap_splice_read",
        "do_read_cache_folio", "generic_file_buffered_read", "do_read_cache_page"}},
      {waits::metadata,
       Subject::shared_write,
       {"wait_on_buffer", "lock_buffer", "do_get_write_access", "xfs_buf_iowait", "read_extent_buffer"}},
      {waits::block_request, Subject::own_request, {"submit_bio_wait", "blk_execute_rq"}},
      {waits::vfork, Subject::elsewhere, {"kernel_clone", "wait_for_vfork_done"}},
      {waits::rcu, Subject::elsewhere, {"synchronize_rcu", "wait_rcu_gp", "synchronize_srcu", "rcu_barrier"}},
      {waits::frozen_file_system, Subject::frozen_file_system, {"sb_start_write", "sb_start_pagefault"}},
  };
  return all;
}

bool begins_with_any(std::string_view function, const std::vector<std::string_view>& prefixes) {
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](auto prefix) { return function.starts_with(prefix); });
}

}  // namespace

WaitWords words_for(const std::vector<std::string>& frames) {
  const bool has_names = !frames.empty() && !frames[0].starts_with("0x") && !frames[0].starts_with('[');
  const LabelPtr function = has_names ? named_label(frames[0]) : nullptr;
  for (const Phrase& phrase : phrases()) {
    const auto matches = [&](const std::string& frame) { return begins_with_any(frame, phrase.prefixes); };
    if (std::any_of(frames.begin(), frames.end(), matches))
      return {phrase.subject, wait_label(phrase.kind), function};
  }
  return {Subject::unknown, function, function};
}

}  // namespace kerntop
