#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <typeindex>

#include "collectors/capture.hpp"
#include "collectors/tasks/cgroups.hpp"

struct locks_bpf;
struct reclaim_bpf;

namespace kerntop {

class BpfTasks;
class FaultProbe;
class KernelBtf;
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
  [[nodiscard]] size_t table_entries() const { return capture_.table_entries; }
  static size_t usual_table_entries(int64_t cpus);

  // The one `Part`, made by Part(Kernel&) for the first who asks. It may itself ask for other parts.
  template <typename Part>
  Part& part() {
    return get<Part>([this] { return std::make_shared<Part>(*this); });
  }

  BpfTasks& bpf_tasks();
  // From BPF, or failing that from /proc.
  TaskSource& tasks();
  SchedProbe& sched();
  FaultProbe& faults();
  Bpf<locks_bpf>& locks();
  // The same, but content with the hooks for file locks where the kernel has no others.
  Bpf<locks_bpf>& any_lock_hooks();
  Bpf<reclaim_bpf>& reclaim();
  LockLabels& lock_labels();
  Tracefs& tracefs();

  [[nodiscard]] bool hooks_switches() const { return hooks_switches_; }
  [[nodiscard]] bool hooks_faults() const;
  // Frees what only loading needs.
  void release_types();
  // The process that is being explained, or 0.
  std::atomic<int32_t>& explained_pid() { return explained_pid_; }
  // Loads take turns, to keep the peak of memory low.
  std::mutex& loading() { return loading_; }

 private:
  struct Slot {
    std::mutex mutex;
    void* part = nullptr;
    std::string failure;
  };

  template <typename Part>
  Part& get(const std::function<std::shared_ptr<void>()>& make) {
    return *static_cast<Part*>(find_or_make(typeid(Part), make));
  }
  void* find_or_make(std::type_index type, const std::function<std::shared_ptr<void>()>& make);

  Capture capture_;
  Cgroups cgroups_;
  std::atomic<int64_t> interval_ns_;
  std::mutex loading_;
  std::atomic<bool> hooks_switches_{false};
  std::atomic<const FaultProbe*> faults_{nullptr};
  std::atomic<const KernelBtf*> btf_{nullptr};
  std::atomic<int32_t> explained_pid_{0};
  std::mutex slots_mutex_;
  std::map<std::type_index, Slot> slots_;
  std::vector<std::shared_ptr<void>> parts_;  // each after those that it uses
};

}  // namespace kerntop
