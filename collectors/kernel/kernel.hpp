#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <typeindex>

#include "collectors/capture.hpp"
#include "collectors/loading/hooks.hpp"
#include "collectors/tasks/cgroups.hpp"

namespace kerntop {

class BpfTasks;
class KernelBtf;
class TaskSource;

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

  // The one `Part`, made by Part(Kernel&), or else by Part(), for the first who asks. It may itself ask for
  // other parts.
  template <typename Part>
  Part& part() {
    return get<Part>([&] {
      if constexpr (std::is_constructible_v<Part, Kernel&>) {
        return std::make_shared<Part>(*this);
      } else {
        return std::make_shared<Part>();
      }
    });
  }

  BpfTasks& bpf_tasks();
  // From BPF, or failing that from /proc.
  TaskSource& tasks();

  Hooks& hooks() { return hooks_; }
  // How many CPUs' worth of time the walks that stand in for hooks may take.
  std::atomic<double>& sampling_cpus() { return sampling_cpus_; }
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
  Hooks hooks_;
  std::atomic<double> sampling_cpus_{0};
  std::atomic<const KernelBtf*> btf_{nullptr};
  std::atomic<int32_t> explained_pid_{0};
  std::mutex slots_mutex_;
  std::map<std::type_index, Slot> slots_;
  std::vector<std::shared_ptr<void>> parts_;  // each after those that it uses
};

}  // namespace kerntop
