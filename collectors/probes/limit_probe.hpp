#pragma once

#include "collectors/probes/oom_events.hpp"
#include "collectors/tasks/bpf_tasks.hpp"
#include "model/builder.hpp"

struct limits_bpf;

namespace kerntop {

class Kernel;
class KernelNames;

// The programs that list cgroups' limits and report OOM kills. Safe to use from any thread.
class LimitProbe {
 public:
  explicit LimitProbe(Kernel& kernel);
  LimitProbe(const LimitProbe&) = delete;
  LimitProbe& operator=(const LimitProbe&) = delete;
  ~LimitProbe();

  std::vector<limit_record> list();

  // See BpfObject.
  [[nodiscard]] std::string gaps() const;

  // Adds the kills up to the tick as events. Each goes to the first tab that asks.
  void report_kills(int64_t tick_ns, SnapshotBuilder& into);

 private:
  std::vector<std::string> callers_of(const oom_record& kill);
  void report_kill(const oom_record& kill, SnapshotBuilder& into);

  BpfTasks& tasks_;
  KernelNames& symbols_;
  std::mutex mutex_;
  OomEvents events_;
  std::vector<oom_record> kills_;
  std::unique_ptr<Bpf<limits_bpf>> bpf_;
  std::optional<TaskIterator> list_;
  std::optional<RingReader> ring_;
};

}  // namespace kerntop
