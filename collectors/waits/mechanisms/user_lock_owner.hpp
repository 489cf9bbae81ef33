#pragma once

#include "collectors/waits/mechanism.hpp"

namespace kerntop {

// Finds the thread that a lock in a process's memory names as its owner.
class OwnerFinder {
 public:
  explicit OwnerFinder(const Sleeper& sleeper);

  // The id is the one that the owner has in its own pid namespace.
  Holding by_id(uint32_t tid);
  // `descriptor` is what pthread_self() gave the owner.
  [[nodiscard]] Holding by_descriptor(uint64_t descriptor) const;
  // Whether other processes can take the lock.
  [[nodiscard]] bool is_shared() const;

 private:
  [[nodiscard]] std::optional<KernelObject> shared_memory() const;
  [[nodiscard]] Holding among_mappers(const KernelObject& memory, uint32_t tid) const;

  KernelObject waiter_;
  uint64_t lock_;
  bool is_private_futex_;
  // The search among a shared lock's users is repeated only when its owner changes.
  Holding searched_;
  uint64_t searched_for_ = 0;
};

}  // namespace kerntop
