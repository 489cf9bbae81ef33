#include "collectors/waits/kernel_tasks.hpp"

#include <fmt/core.h>

namespace kerntop {
std::vector<KernelObject> threads_of(const KernelObject& task) {
  return task.memory().list(task.follow("task_struct.signal").member("signal_struct.thread_head"),
                            "task_struct.thread_node");
}

bool are_of_one_process(const KernelObject& task, const KernelObject& other) {
  return task && task.follow("task_struct.signal") == other.follow("task_struct.signal");
}

std::string process_words(const KernelObject& task, const Sleeper& sleeper) {
  constexpr uint64_t kDeepestNamespace = 32;
  // kerntop's namespace is the one in which the sleeper has the id that its label shows.
  const KernelObject known = sleeper.task().follow("task_struct.thread_pid");
  uint64_t level = std::min(known.number("pid.level"), kDeepestNamespace);
  while (level > 0 &&
         id_at_level(known, level).number("upid.nr") != static_cast<uint64_t>(sleeper.thread->tid))
    --level;
  const KernelObject leader = task.follow("task_struct.group_leader");
  const KernelObject id = id_at_level(leader.follow("task_struct.thread_pid"), level);
  const std::string name = leader.member("task_struct.comm").text();
  const bool is_visible = id && id.follow("upid.ns") == id_at_level(known, level).follow("upid.ns");
  return is_visible ? fmt::format("{} {}", name, id.number("upid.nr")) : name;
}

uint64_t sleep_mark(const KernelObject& task) {
  if (task.number("task_struct.__state") == 0 || task.number("task_struct.on_cpu") != 0) return 0;
  return mix(mix(task.number("task_struct.start_time"), task.number("task_struct.nvcsw")),
             task.number("task_struct.nivcsw"));
}

CallReader::Call CallReader::operator()(const KernelObject& task) const {
  // These have no registers of their own.
  constexpr uint64_t kKernelThreadOrIoWorker = 0x200010;
  KernelMemory& memory = task.memory();
  const KernelObject stack = task.follow("task_struct.stack");
  if (!stack || (task.number("task_struct.flags") & kKernelThreadOrIoWorker) != 0) return {};
  const KernelObject saved = memory.at(stack.address() + offset_);
  if (memory.has("pt_regs.syscallno"))
    return {static_cast<int32_t>(saved.number("pt_regs.syscallno")), saved.number("pt_regs.orig_x0")};
  // A 32-bit program numbers its calls otherwise.
  constexpr uint64_t kCodeSegmentOf64Bits = 0x33;
  if (static_cast<uint16_t>(saved.number("pt_regs.cs")) != kCodeSegmentOf64Bits) return {};
  return {static_cast<int32_t>(saved.number("pt_regs.orig_ax")), saved.number("pt_regs.di")};
}

}  // namespace kerntop
