#include "collectors/userspace/runtimes/hotspot/locks.hpp"

#include "base/flat_map.hpp"

namespace kerntop::hotspot {
namespace {

constexpr std::string_view kThreadClass = "java.lang.Thread";

template <typename Matches>
int32_t id_of_first(const std::vector<JavaThread>& threads, Matches matches) {
  const auto found = std::ranges::find_if(threads, matches);
  return found != threads.end() ? found->id : 0;
}

}  // namespace

bool LockFinder::has_on_its_lock_stack(const JavaThread& thread, uint64_t object) {
  constexpr uint64_t kMostBytes = 64;
  const uint64_t base = layout_.lock_stack + layout_.lock_stack_base;
  // Its top counts from the start of the thread.
  const uint64_t top = memory_.get<uint32_t>(thread.address + layout_.lock_stack + layout_.lock_stack_top);
  for (uint64_t at = base; at < std::min(top, base + kMostBytes); at += sizeof object) {
    if (memory_.get(thread.address + at) == object) return true;
  }
  return false;
}

// The owner is a thread's address, a place on its stack, its number, or a mark which says that the thread
// alone knows.
int32_t LockFinder::owner_of(uint64_t monitor) {
  constexpr uint64_t kAnonymous = 1;
  const uint64_t owner = memory_.get(monitor + layout_.monitor_owner);
  const auto has_on_its_stack = [&](uint64_t place) {
    return id_of_first(threads_, [&](const JavaThread& thread) {
      return memory_.get(thread.address + layout_.stack_base) - place - 1 <
             memory_.get(thread.address + layout_.stack_size);
    });
  };
  if (owner == 0) return 0;
  if (owner == kAnonymous) {
    const uint64_t locker =
        layout_.monitor_stack_locker != 0 ? memory_.get(monitor + layout_.monitor_stack_locker) : 0;
    if (locker != 0) return has_on_its_stack(locker);
    const uint64_t object = heap_.object_of_handle(monitor + layout_.monitor_object);
    return id_of_first(threads_,
                       [&](const JavaThread& thread) { return has_on_its_lock_stack(thread, object); });
  }
  if (layout_.owner_id != 0)
    return id_of_first(threads_, [&](const JavaThread& thread) {
      return memory_.get(thread.address + layout_.owner_id) == owner;
    });
  const int32_t direct =
      id_of_first(threads_, [&](const JavaThread& thread) { return thread.address == owner; });
  return direct != 0 ? direct : has_on_its_stack(owner);
}

std::optional<ProgramWait> LockFinder::monitor_wait(const JavaThread& thread) {
  const uint64_t monitor = memory_.get(thread.address + layout_.pending_monitor);
  if (monitor == 0) return std::nullopt;
  const std::string name = unless_torn([&] {
    return heap_.class_name(heap_.class_of(heap_.object_of_handle(monitor + layout_.monitor_object)));
  });
  if (!owners_.contains(monitor)) owners_[monitor] = unless_torn([&] { return owner_of(monitor); });
  const int32_t owner = owners_[monitor];
  return ProgramWait{thread.id,
                     &waits::java_monitor,
                     monitor,
                     name.empty() ? "monitor" : name,
                     name.empty() ? "for a Java monitor" : "for the monitor of a " + name,
                     owner != thread.id ? owner : 0};
}

std::optional<ProgramWait> LockFinder::parked_wait(const JavaThread& thread) {
  const uint64_t blocker = heap_.reference(heap_.field(
      heap_.object_of_handle(thread.address + layout_.thread_object), kThreadClass, "parkBlocker"));
  const uint64_t place = blocker != 0
                             ? heap_.field(blocker, "java.util.concurrent.locks.AbstractOwnableSynchronizer",
                                           "exclusiveOwnerThread")
                             : 0;
  if (place == 0) return std::nullopt;
  const uint64_t owner = heap_.reference(place);
  std::string name = heap_.class_name(heap_.class_of(blocker));
  // Latches and semaphores are of that class too, and never have an owner. Readers are not recorded.
  if (owner == 0 && !name.starts_with("java.util.concurrent.locks.Reentrant")) return std::nullopt;
  name.resize(std::min(name.find('$'), name.size()));
  const uint64_t holder = owner != 0 ? memory_.get(heap_.field(owner, kThreadClass, "eetop")) : 0;
  const int32_t holder_id =
      id_of_first(threads_, [&](const JavaThread& each) { return each.address == holder; });
  // Objects move, so a lock is known by its class and its owner.
  return ProgramWait{thread.id,
                     &waits::java_lock,
                     mix(hash_text(name), static_cast<uint64_t>(holder_id)),
                     name,
                     "for a " + name.substr(name.rfind('.') + 1) +
                         (owner != 0 && holder == 0 ? " whose owner has ended, or is a virtual thread" : ""),
                     holder_id};
}

std::vector<ProgramWait> LockFinder::waits_of(const std::vector<JavaThread>& some) {
  owners_.clear();
  std::vector<ProgramWait> found;
  for (const JavaThread& thread : some) {
    std::optional<ProgramWait> wait = unless_torn([&] {
      return thread.state == kOnMonitor ? monitor_wait(thread)
             : thread.state == kParked  ? parked_wait(thread)
                                        : std::nullopt;
    });
    if (wait) found.push_back(std::move(*wait));
  }
  return found;
}

}  // namespace kerntop::hotspot
