#include "collectors/waits/mechanisms/kernel_lock_names.hpp"

#include "collectors/kernel/system_calls.hpp"
#include "collectors/waits/paths.hpp"

namespace kerntop {
namespace {

std::string process_with(const KernelObject& mm, const Sleeper& sleeper) {
  const KernelObject task =
      sleeper.task().follow("task_struct.mm") == mm ? sleeper.task() : mm.follow("mm_struct.owner");
  return task ? process_words(task, sleeper) : "";
}

}  // namespace

std::string subject_of_lock(const lock_identity& lock, const Sleeper& sleeper) {
  const KernelObject place = sleeper.memory.at(lock.address);
  const auto path_of_mapping = [&](Id member) {
    return path_of_inode(place.container(member).follow("address_space.host"), sleeper.task());
  };
  switch (lock.role) {
    case ROLE_MMAP_LOCK:
      return process_with(place.container("mm_struct.mmap_lock"), sleeper);
    case ROLE_INODE:
      return path_of_inode(place.container("inode.i_rwsem"), sleeper.task());
    case ROLE_INVALIDATE:
      return path_of_mapping("address_space.invalidate_lock");
    case ROLE_FILE_MAPPINGS:
      return path_of_mapping("address_space.i_mmap_rwsem");
    case ROLE_FILE_POSITION:
      return path_of_file(place.container("file.f_pos_lock"));
    case ROLE_RUN_QUEUE:
      return "CPU " + std::to_string(lock.detail);
    case ROLE_SIGNALS:
      return process_words(sleeper.task(), sleeper);
    default:
      return {};
  }
}

std::string file_system_of_lock(const lock_identity& lock, const Sleeper& sleeper) {
  const KernelObject super_block = sleeper.memory.at(lock.address).container("super_block.s_umount");
  return lock.type == LOCK_RWSEM && is_super_block(super_block, sleeper.record.task)
             ? mount_point(super_block, sleeper.task())
             : "";
}

std::string activity_in_kernel(const KernelObject& task, const CallReader& call_of) {
  const CallReader::Call call = call_of(task);
  const KnownCall* known = known_call(call.number);
  if (known == nullptr) return {};
  const std::string name = known->name;
  const std::string path = known->first_argument == KnownCall::Argument::descriptor
                               ? path_of_file(open_file(task, static_cast<uint32_t>(call.first_argument)))
                               : "";
  if (!path.starts_with('/')) return "in " + name;
  if (name.find("read") != std::string::npos || call.number == CALL_getdents64) return "reading " + path;
  return (name.find("write") != std::string::npos ? "writing " : "in " + name + " on ") + path;
}

}  // namespace kerntop
