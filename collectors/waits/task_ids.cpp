#include "collectors/waits/task_ids.hpp"

namespace kerntop {

KernelObject id_at_level(const KernelObject& pid, uint64_t level) {
  return pid.member("pid.numbers").element("upid", level);
}

KernelObject idr_entry(const KernelObject& idr, uint64_t index) {
  constexpr uint64_t kNodeTag = 2;
  constexpr uint64_t kSlots = 64;
  constexpr int kDeepest = 8;
  KernelObject entry = idr.member("idr.idr_rt").follow("xarray.xa_head");
  for (int depth = 0; depth < kDeepest && entry.address() % 4 == kNodeTag; ++depth) {
    const KernelObject node = idr.memory().at(entry.address() - kNodeTag);
    entry = node.member("xa_node.slots").pointer((index >> node.number("xa_node.shift") % 64) % kSlots);
  }
  return entry;
}

KernelObject task_of_pid(const KernelObject& pid) {
  return pid.follow("pid.tasks").container("task_struct.pid_links");
}

KernelObject thread_by_id(const KernelObject& neighbour, uint64_t tid) {
  const KernelObject own = neighbour.follow("task_struct.thread_pid");
  const uint64_t level = own.number("pid.level");
  const KernelObject pid =
      idr_entry(id_at_level(own, level).follow("upid.ns").member("pid_namespace.idr"), tid);
  return id_at_level(pid, level).number("upid.nr") == tid ? task_of_pid(pid) : neighbour.memory().at(0);
}

}  // namespace kerntop
