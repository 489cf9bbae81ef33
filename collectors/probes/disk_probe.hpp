#pragma once

#include "collectors/clocks/inboxes.hpp"
#include "collectors/loading/alternating_table.hpp"
#include "collectors/probes/earlier_writes.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

struct disk_bpf;

namespace kerntop {

class Kernel;

// The block I/O programs. However many tabs read them, their table is emptied once a tick.
// Safe to use from any thread.
class DiskProbe {
 public:
  explicit DiskProbe(Kernel& kernel);
  DiskProbe(const DiskProbe&) = delete;
  DiskProbe& operator=(const DiskProbe&) = delete;
  ~DiskProbe();

  std::shared_ptr<DiskBatches> subscribe();
  // The reader's batches up to this tick, or up to a later one if another reader is ahead.
  DiskBatches take(DiskBatches& inbox, int64_t tick_ns);
  // To be called a few times a second.
  void poll();
  // For moments_between().
  [[nodiscard]] uint32_t moment_shift() const { return moment_shift_; }
  // See BpfObject.
  [[nodiscard]] std::string gaps() const;
  // Its readers need a lease on this.
  [[nodiscard]] const HookPtr& hook() const { return hook_; }

 private:
  struct Writer {
    ThreadInfo info;
    int64_t alive_ns = 0;
  };

  void begin_interval();
  void remember_writers(int64_t now_ns);
  void forget_writers(int64_t now_ns);
  [[nodiscard]] uint32_t loop_named(uint64_t digits) const;
  void mark_if_exited(Task& task);
  DiskUse use_of(const disk_source& source);
  // Returns the files' labels by their inodes' addresses.
  FlatMap<LabelPtr> add_completed(DiskBatch& batch);
  void add_in_flight(DiskBatch& batch, FlatMap<LabelPtr>& files);
  void add_throttles(DiskBatch& batch);
  void add_cost_waits(const DiskBatch& batch);
  void add_writers(DiskBatch& batch);
  void list_open_files();
  void find_earlier_writers(DiskBatch& batch);

  Kernel& kernel_;
  BpfTasks& tasks_;
  std::unique_ptr<Bpf<disk_bpf>> bpf_;
  std::optional<AlternatingTable<disk_key, disk_totals>> table_;
  std::optional<RingReader> writer_ring_;
  std::optional<TaskIterator> open_writers_;
  std::atomic<uint32_t> moment_shift_{0};
  HookPtr hook_;

  std::mutex mutex_;
  Inboxes<DiskBatch> inboxes_;
  std::optional<HookCoverage> coverage_;
  int64_t sampled_ns_ = 0;
  bool ever_lost_ = false;
  std::shared_ptr<const Disks> disks_;
  int64_t hotplug_count_ = 0;
  std::vector<uint64_t> new_writers_;
  FlatMap<Writer> writers_;  // outlive the task table's entries
  int64_t writers_checked_ns_ = 0;
  FlatMap<DiskThrottle> throttles_;
  FlatMap<uint64_t> cost_waits_us_;  // as of the last tick
  EarlierWrites earlier_writes_;
  std::shared_ptr<const std::vector<OpenFile>> open_files_;
  int64_t next_listing_ns_ = 0;
};

}  // namespace kerntop
