#pragma once

#include "collectors/capture.hpp"
#include "collectors/tasks/cgroups.hpp"
#include "collectors/tasks/task_table.hpp"

namespace kerntop {

// Tasks from /proc, for when BPF is not to be had. It reads only files that take no lock of the target's.
class ProcTasks : public TaskSource {
 public:
  ProcTasks(const Capture& capture, const Cgroups& cgroups, std::string why_no_bpf);

  void sync() override;
  ThreadInfo resolve(int32_t global_tid, int64_t time_ns) override;
  std::optional<std::vector<Size>> sizes() override;
  [[nodiscard]] std::string caveat() const override;

 private:
  // Returns the thread's status file, or nothing if it is gone.
  std::optional<std::string> learn(int32_t tid, int64_t now_ns);
  [[nodiscard]] bool is_wanted(int32_t pid, const std::string& comm) const;
  void list_all(int64_t now_ns);

  const Capture& capture_;
  const Cgroups& cgroups_;
  std::string why_no_bpf_;
  std::mutex mutex_;
  int64_t listed_ns_ = 0;
  std::vector<Size> sizes_;
};

}  // namespace kerntop
