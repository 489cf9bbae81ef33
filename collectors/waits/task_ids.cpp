#include "collectors/waits/task_ids.hpp"

namespace kerntop {

KernelObject thread_by_id(const KernelObject& neighbour, uint64_t tid) {
  constexpr uint64_t kNodeTag = 2;
  constexpr uint64_t kSlots = 64;
  KernelMemory& memory = neighbour.memory();
  const KernelObject own = neighbour.follow("task_struct.thread_pid");
  const uint64_t level = own.number("pid.level");
  const auto id_of = [&](const KernelObject& pid) {
    return pid.member("pid.numbers").element("upid", level);
  };
  KernelObject entry =
      id_of(own).follow("upid.ns").member("pid_namespace.idr").member("idr.idr_rt").follow("xarray.xa_head");
  for (int depth = 0; depth < 8 && entry.address() % 4 == kNodeTag; ++depth) {
    const KernelObject node = memory.at(entry.address() - kNodeTag);
    entry = node.member("xa_node.slots").pointer((tid >> node.number("xa_node.shift") % 64) % kSlots);
  }
  return id_of(entry).number("upid.nr") == tid ? entry.follow("pid.tasks").container("task_struct.pid_links")
                                               : memory.at(0);
}

}  // namespace kerntop
