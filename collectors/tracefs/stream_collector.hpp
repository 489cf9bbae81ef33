#pragma once

#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/task_table.hpp"
#include "collectors/tracefs/raw_pipes.hpp"
#include "model/collector.hpp"

namespace kerntop {

// A collector that streams events through raw pipes into a ledger.
class StreamCollector : public Collector {
 public:
  [[nodiscard]] int wake_fd() const override { return pipes_.wake_fd(); }
  [[nodiscard]] int64_t patience_ns() const override;
  void poll() override { drain(monotonic_ns()); }
  int64_t take_hook_ns() override { return std::exchange(hook_ns_, 0); }

 protected:
  explicit StreamCollector(Kernel& kernel);

  // A buffer that takes only the tasks that the command line names, if it names any.
  TraceInstance& add_filtered_instance();
  // Lets that buffer take a kernel thread that works on those tasks' behalf too. False if none of that name
  // is to be seen, as in a pid namespace.
  bool follow_helper(std::string comm);
  void drain(int64_t until_ns);
  // Reports the source's caveat, any meddling with the buffers, which it undoes, and lost events, for which
  // it gives `overflow` as the reason. Gives `advice` if streaming has grown costly. Returns whether all
  // events have arrived.
  bool assess(int64_t tick_ns, Health& health, const char* overflow, const char* advice);

  const Capture& capture_;
  EventDecoder decoder_;
  RawPipes pipes_;
  TaskSource& tasks_;

 private:
  std::vector<int32_t> named_tids();
  void follow_named_tasks();
  bool follow_new_helper();
  bool still_follows();

  TraceInstance* filtered_ = nullptr;
  std::string helper_;
  std::vector<int32_t> listed_;
  int64_t hook_ns_ = 0;
  int64_t assessed_ns_ = 0;
};

}  // namespace kerntop
