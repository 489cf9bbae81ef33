// Per-CPU rwsems, three of which are how a file system is frozen.
#include "collectors/waits/mechanisms/device_mapper.hpp"
#include "collectors/waits/paths.hpp"

namespace kerntop {
namespace {

// The superblock that `lock` is a part of, or null.
KernelObject guarded_file_system(const KernelObject& lock, uint64_t task) {
  constexpr uint64_t kFreezeLevels = 3;
  for (uint64_t level = 0; level < kFreezeLevels; ++level) {
    const KernelObject super_block = lock.element("percpu_rw_semaphore", -level)
                                         .container("sb_writers.rw_sem")
                                         .container("super_block.s_writers");
    if (is_super_block(super_block, task)) return super_block;
  }
  return lock.memory().at(0);
}

}  // namespace

std::optional<Wait> percpu_rwsem_wait(Sleeper& sleeper) {
  const thread_record& record = sleeper.record;
  KernelObject lock = sleeper.memory.at(record.lock_type == LOCK_PERCPU_RWSEM ? record.lock : 0);
  if (record.lock == 0 && sleeper.is(THREAD_BLOCKED) && sleeper.is_in({"percpu_rwsem_wait"})) {
    if (const auto heads = sleeper.queue_heads(); heads.size() == 1)
      lock = heads[0].container("percpu_rw_semaphore.waiters");
  }
  if (!lock) return std::nullopt;
  const KernelObject super_block = guarded_file_system(lock, record.task);
  // The one who freezes waits on the same lock, for the writers that are still at work.
  if (!super_block || sleeper.is_in({"freeze_super"}))
    return wait_for_kernel_lock(sleeper, lock.address(), LOCK_PERCPU_RWSEM);

  // Suspending a device freezes its file system.
  if (auto wait = wait_for_held_device(sleeper, super_block.follow("super_block.s_bdev"))) return wait;
  const std::string place = mount_point(super_block, sleeper.task());
  Wait wait = named_wait(super_block, waits::frozen_file_system, place);
  wait.phrase = "for the frozen file system " + place;
  wait.look = [writers = super_block.member("super_block.s_writers")](Lookups&) {
    return writers.number("sb_writers.frozen") != 0
               ? Holding{.certain = true, .culprit = {Culprit::Kind::frozen_file_system}}
               : Holding{};
  };
  return wait;
}

}  // namespace kerntop
