#pragma once

#include <thread>

#include "bpf/tasks/tasks.h"
#include "collectors/capture.hpp"
#include "collectors/loading/bpf_object.hpp"
#include "collectors/loading/kernel_btf.hpp"
#include "collectors/tasks/names.hpp"
#include "collectors/tasks/task_table.hpp"

struct tasks_bpf;

namespace kerntop {

// Tasks and names from BPF. Its object owns the maps that all other objects share.
class BpfTasks : public TaskSource {
 public:
  // `interval_ns` says how long dead tasks and old names may still be asked for.
  BpfTasks(const Capture& capture, bool cgroup_v1, const std::atomic<int64_t>& interval_ns);
  BpfTasks(const BpfTasks&) = delete;
  BpfTasks& operator=(const BpfTasks&) = delete;
  ~BpfTasks() override;

  void sync() override;
  ThreadInfo resolve(int32_t global_tid, int64_t time_ns) override;
  std::optional<std::vector<Size>> sizes() override;

  Names& names() { return names_; }
  [[nodiscard]] const KernelBtf& btf() const { return btf_; }
  [[nodiscard]] bool in_pid_namespace() const { return in_pid_namespace_; }
  // Forks, renames and exits that went unheard, so far.
  [[nodiscard]] int64_t lost() const { return lost_; }

  // Loads another object onto the shared maps, without the hooks that this kernel lacks.
  template <typename Skeleton>
  void load_beside(Bpf<Skeleton>& other) {
    configure(other);
    share_maps(other.object());
    other.load();
  }
  // The same, and attaches it for good. That is for iterators and rare events: others need a leased Hook.
  template <typename Skeleton>
  void launch(Bpf<Skeleton>& other) {
    load_beside(other);
    other.attach_hooks();
  }
  // What the hooks on tasks' lives have cost so far.
  [[nodiscard]] int64_t spent_ns() const;
  // Drops from each task's state what a hook that has come off left open.
  void forget(loose_end what);
  // For each watched thread.
  void read_counters(const std::function<void(const counter_record&)>& visit);

 private:
  template <typename Skeleton>
  void configure(Bpf<Skeleton>& any) const {
    any->rodata->page_shift = static_cast<uint32_t>(__builtin_ctzll(static_cast<uint64_t>(page_bytes())));
    any->rodata->word_type = btf_.word_type();
    any->rodata->count_outsiders = in_pid_namespace_ && capture_.watches_all();
    if constexpr (requires { any->rodata->btrfs; }) any->rodata->btrfs = btf_.btrfs();
  }

  void set_filter(bool cgroup_v1);
  void share_maps(bpf_object* other) const;
  void apply(const task_record& record);
  void rescan();
  void check_users(int64_t now_ns);
  void keep_up();

  const Capture& capture_;
  const std::atomic<int64_t>& interval_ns_;
  bool in_pid_namespace_;
  KernelBtf btf_;
  Names names_;
  std::unique_ptr<Bpf<tasks_bpf>> bpf_;
  std::optional<TaskIterator> scan_;
  std::optional<TaskIterator> sizes_;
  std::optional<TaskIterator> users_;
  std::optional<TaskIterator> counters_;
  std::optional<TaskIterator> forgetter_;
  std::mutex forgetting_;
  std::optional<RingReader> ring_;
  std::mutex mutex_;  // for the ring, the scan and the next three
  bool stale_ = false;
  int64_t root_started_ns_ = 0;  // when a process of root's last began or called exec
  int64_t users_checked_ns_ = 0;
  int64_t users_cost_ns_ = 0;
  std::atomic<int64_t> lost_{0};
  Wakeup stop_;
  std::thread thread_;
};

}  // namespace kerntop
