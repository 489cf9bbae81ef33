#include "collectors/waits/mechanisms/user_lock_owner.hpp"

#include <linux/futex.h>

#include "collectors/waits/kernel_tasks.hpp"
#include "collectors/waits/shared_memory.hpp"

namespace kerntop {

OwnerFinder::OwnerFinder(const Sleeper& sleeper)
    : waiter_(sleeper.task()),
      lock_(sleeper.record.arguments[0]),
      is_private_futex_((sleeper.record.arguments[1] & FUTEX_PRIVATE_FLAG) != 0) {}

// A robust mutex uses a shared futex wherever it lies.
std::optional<KernelObject> OwnerFinder::shared_memory() const {
  return is_private_futex_ ? waiter_.memory().at(0) : shared_memory_at(waiter_, lock_);
}

bool OwnerFinder::is_shared() const { return shared_memory() != waiter_.memory().at(0); }

Holding OwnerFinder::by_id(uint32_t tid) {
  const std::optional<KernelObject> shared = shared_memory();
  if (!shared) return {};
  if (!*shared) {
    const KernelObject owner = thread_by_id(waiter_, tid);
    return are_of_one_process(owner, waiter_) ? Holding{.tasks = {owner.address()}, .certain = true}
                                              : Holding{};
  }
  const auto identity = [&] {
    const KernelObject owner = waiter_.memory().at(searched_.tasks.empty() ? 0 : searched_.tasks[0]);
    return mix(mix(tid, owner.number("task_struct.start_time")), owner.number("task_struct.mm"));
  };
  if (searched_for_ != identity()) {
    searched_ = among_mappers(*shared, tid);
    searched_for_ = identity();
  }
  return searched_;
}

// Each container that maps the memory may have a thread with that id. An owner that has died leaves its id to
// others, which as a rule do not map it.
Holding OwnerFinder::among_mappers(const KernelObject& memory, uint32_t tid) const {
  FlatMap<bool> mappers;
  std::vector<KernelObject> neighbours{waiter_};
  for (const KernelObject& mm : mappers_of(memory)) {
    if (mm && mappers.insert(mm.address()).second) neighbours.push_back(mm.follow("mm_struct.owner"));
  }
  Holding holding;
  FlatMap<bool> namespaces;
  bool names_waiter = false;
  for (const KernelObject& neighbour : neighbours) {
    const KernelObject pid = neighbour.follow("task_struct.thread_pid");
    const uint64_t level = pid.number("pid.level");
    if (!pid || !namespaces.insert(pid.member("pid.numbers").element("upid", level).number("upid.ns")).second)
      continue;
    const KernelObject owner = thread_by_id(neighbour, tid);
    // The same thread has other ids in the namespaces above its own, which it never sees.
    if (mappers.find(owner.number("task_struct.mm")) == nullptr ||
        owner.follow("task_struct.thread_pid").number("pid.level") != level)
      continue;
    // In a container, the waiter's own id is more likely a coincidence than a deadlock.
    names_waiter = names_waiter || owner == waiter_;
    if (owner != waiter_ || level == 0) holding.tasks.push_back(owner.address());
  }
  holding.certain = holding.tasks.size() == 1 && !names_waiter;
  return holding;
}

Holding OwnerFinder::by_descriptor(uint64_t descriptor) const {
  // x86's thread pointer is at the descriptor, and arm64's at its end.
  constexpr uint64_t kLargestDescriptor = 4096;
  KernelMemory& memory = waiter_.memory();
  const bool is_x86 = memory.has("thread_struct.fsbase");
  const std::vector<KernelObject> threads = threads_of(waiter_);
  std::vector<uint64_t> pointers(threads.size());
  std::ranges::transform(threads, pointers.begin(), [](const KernelObject& thread) {
    return thread.member("task_struct.thread").address();
  });
  pointers = memory.numbers(std::move(pointers),
                            is_x86 ? Id("thread_struct.fsbase") : Id("thread_struct.uw.tp_value"));
  for (size_t index = 0; index < threads.size(); ++index) {
    if (pointers[index] - descriptor < (is_x86 ? 1 : kLargestDescriptor))
      return {.tasks = {threads[index].address()}, .certain = true};
  }
  return {};
}

}  // namespace kerntop
