#pragma once

#include <mutex>

#include "collectors/capture.hpp"
#include "collectors/kernel/cgroups.hpp"

struct locks_bpf;
struct reclaim_bpf;

namespace kerntop {

class BpfTasks;
class FaultProbe;
class LockLabels;
class ProcTasks;
class SchedProbe;
class TaskSource;
class Tracefs;
template <typename Skeleton>
class Bpf;

// The parts of the kernel that several collectors use. Each is set up by the first that asks for it and
// then stays; one that cannot be throws the same Failure at all who ask. Safe to use from any thread.
class Kernel {
 public:
  Kernel(Capture capture, int64_t interval_ns);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel();

  [[nodiscard]] const Capture& capture() const { return capture_; }
  [[nodiscard]] const Cgroups& cgroups() const { return cgroups_; }
  std::atomic<int64_t>& interval_ns() { return interval_ns_; }
  // The entries in each of a tab's BPF tables.
  [[nodiscard]] size_t table_entries() const;

  BpfTasks& bpf_tasks();
  // From BPF, or failing that from /proc.
  TaskSource& tasks();
  SchedProbe& sched();
  FaultProbe& faults();
  Bpf<locks_bpf>& locks();
  Bpf<reclaim_bpf>& reclaim();
  LockLabels& lock_labels();
  Tracefs& tracefs();

  [[nodiscard]] bool hooks_switches() const { return sched_.ready; }
  [[nodiscard]] bool hooks_faults() const { return faults_.ready; }
  // Each load parses the kernel's types, so loads take turns to keep the peak of memory low.
  std::mutex& loading() { return loading_; }

 private:
  template <typename Part>
  struct Lazy {
    std::mutex mutex;
    std::unique_ptr<Part> part;
    std::string failure;
    std::atomic<bool> ready{false};
  };

  template <typename Part, typename Make>
  static Part& get(Lazy<Part>& lazy, Make make);

  Capture capture_;
  Cgroups cgroups_;
  std::atomic<int64_t> interval_ns_;
  std::mutex loading_;
  Lazy<BpfTasks> bpf_tasks_;
  Lazy<ProcTasks> proc_tasks_;
  Lazy<SchedProbe> sched_;
  Lazy<FaultProbe> faults_;
  Lazy<Bpf<locks_bpf>> locks_;
  Lazy<Bpf<reclaim_bpf>> reclaim_;
  Lazy<LockLabels> lock_labels_;
  Lazy<Tracefs> tracefs_;
};

}  // namespace kerntop
