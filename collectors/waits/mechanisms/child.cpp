// A shell, or any other parent, that waits for a child to end or for its output. That is a stall only while
// the child is itself stuck.
#include <sys/wait.h>

#include "collectors/waits/kernel_tasks.hpp"
#include "collectors/waits/mechanism.hpp"

namespace kerntop {
namespace {

// The oldest comes first.
std::vector<KernelObject> children_of(const KernelObject& task) {
  return task.memory().list(task.member("task_struct.children"), "task_struct.sibling");
}

// A parent may have daemons and background jobs. What it waits for is what it started last: one command, or
// the members of a pipeline.
std::vector<KernelObject> latest_job(const std::vector<KernelObject>& children) {
  constexpr size_t kLongestPipeline = 16;
  std::vector<KernelObject> job;
  for (auto child = children.rbegin(); child != children.rend() && job.size() < kLongestPipeline; ++child) {
    if (!job.empty()) {
      const KernelObject pipe = pipe_of(open_file(job.back(), STDIN_FILENO));
      if (!pipe || pipe != pipe_of(open_file(*child, STDOUT_FILENO))) break;
    }
    job.push_back(*child);
  }
  return job;
}

// The pid that the call names, or 0.
uint64_t awaited_pid(const Sleeper& sleeper) {
  const auto first = static_cast<int32_t>(sleeper.record.arguments[0]);
  if (sleeper.calls({CALL_wait4})) return static_cast<uint64_t>(std::max(first, 0));
  return sleeper.calls({CALL_waitid}) && first == P_PID ? static_cast<uint32_t>(sleeper.record.arguments[1])
                                                        : 0;
}

// As in $(command).
Holding children_that_write(Sleeper& sleeper, const std::vector<KernelObject>& children) {
  const KernelObject pipe = pipe_of(sleeper.file_argument(0));
  const KernelObject newest = children.back();
  if (!pipe || pipe_of(open_file(newest, STDOUT_FILENO)) != pipe ||
      !sleeper.is_queued_on(pipe.member("pipe_inode_info.rd_wait")))
    return {};
  return {.tasks = {newest.address()}, .certain = true};
}

Holding awaited_children(Sleeper& sleeper) {
  if (const uint64_t pid = awaited_pid(sleeper)) {
    const KernelObject child = thread_by_id(sleeper.task(), pid);
    return child ? Holding{.tasks = {child.address()}, .certain = true} : Holding{};
  }
  const std::vector<KernelObject> children = children_of(sleeper.task());
  if (children.empty()) return {};
  if (sleeper.sleep() != SLEEP_CHILD) return children_that_write(sleeper, children);
  const std::vector<KernelObject> job = latest_job(children);
  Holding holding{.certain = job.size() == children.size()};
  // A supervisor of many waits for signals, whatever becomes of one of them.
  if (!holding.certain && sleeper.calls({CALL_rt_sigsuspend})) return {};
  holding.tasks.reserve(job.size());
  for (const KernelObject& child : job) holding.tasks.push_back(child.address());
  return holding;
}

// strace stops its target at each call, which is no hang. So a tracer's stop counts only from the second
// tick.
class ChildLook {
 public:
  ChildLook(KernelMemory& memory, Holding children) : memory_(&memory), children_(std::move(children)) {}

  Holding operator()(Lookups& /*lookups*/) {
    constexpr uint64_t kTraced = 8;
    const KernelObject newest = memory_->at(children_.tasks[0]);
    if ((newest.number("task_struct.__state") & kTraced) == 0) return children_;
    const uint64_t mark = sleep_mark(newest);
    return std::exchange(stop_mark_, mark) == mark && mark != 0 ? children_ : Holding{.owed = false};
  }

 private:
  KernelMemory* memory_;
  Holding children_;
  uint64_t stop_mark_ = 0;
};

}  // namespace

std::optional<Wait> child_wait(Sleeper& sleeper) {
  if (sleeper.sleep() != SLEEP_CHILD && !sleeper.calls({CALL_read})) return std::nullopt;
  // A child that ends wakes its parent, so they stay the same for as long as this sleep lasts.
  Holding holding = awaited_children(sleeper);
  if (holding.tasks.empty()) return std::nullopt;
  holding.only_if_holder_is_stuck = true;
  Wait wait = peer_wait(sleeper.task(), waits::child, "");
  wait.phrase = "for its child";
  wait.is_open_ended = true;
  wait.look = ChildLook(sleeper.memory, std::move(holding));
  return wait;
}

}  // namespace kerntop
