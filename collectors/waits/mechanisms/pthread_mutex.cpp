// glibc's mutexes, and PI futexes.
#include <linux/futex.h>

#include "collectors/waits/mechanism.hpp"
#include "collectors/waits/task_ids.hpp"

namespace kerntop {
namespace {

// The owner's tid if the words are those of a locked pthread_mutex_t, else 0. Any program may wait on a futex
// whose value is 2, so all of them are checked.
uint32_t owner_in(const UserSpace::Words& words) {
  enum : uint32_t { kTypeBits = 3, kRecursive = 1, kRobust = 16, kKindBits = 0x3d3, kMostTasks = 1U << 22U };
  const auto [lock, count, owner, users, kind, spins, list_low, list_high] = words;
  if (owner == 0 || owner >= kMostTasks || users == 0 || users >= kMostTasks || (kind & ~kKindBits) != 0)
    return 0;
  if ((kind & kRobust) != 0) return (lock & FUTEX_TID_MASK) == owner ? owner : 0;
  const bool counts_right = ((kind & kTypeBits) == kRecursive) == (count != 0);
  return (lock == 1 || lock == 2) && counts_right && list_low == 0 && list_high == 0 ? owner : 0;
}

// The same for as long as a task stays in one sleep, and 0 while it is awake.
uint64_t sleep_mark(const KernelObject& task) {
  if (task.number("task_struct.__state") == 0 || task.number("task_struct.on_cpu") != 0) return 0;
  return mix(mix(task.number("task_struct.start_time"), task.number("task_struct.nvcsw")),
             task.number("task_struct.nivcsw"));
}

class MutexLook {
 public:
  MutexLook(const Sleeper& sleeper, bool is_private)
      : waiter_(sleeper.task()),
        place_{sleeper.thread, sleeper.record.arguments[0]},
        is_private_(is_private) {}

  Holding operator()(Lookups& lookups) {
    // A mutex has no owner for a moment as it changes hands. Whatever has none time after time is no mutex.
    constexpr int kMostDoubts = 3;
    if (!last_.owed && doubts_ >= kMostDoubts) return {.owed = false};
    const std::optional<UserSpace::Words> words = lookups.words(place_);
    if (!words) return remembered();
    const uint32_t tid = owner_in(*words);
    if (tid == 0) {
      ++doubts_;
      last_.tasks.clear();
      return last_;
    }
    last_ = {.symbol = lookups.variable(place_)};
    const KernelObject owner = thread_by_id(waiter_, tid);
    const bool is_sibling = owner.follow("task_struct.signal") == waiter_.follow("task_struct.signal");
    if (owner && (is_sibling || !is_private_)) last_.tasks = {owner.address()};
    // Another process may have written a tid of another pid namespace, or have died and left its tid to
    // another.
    last_.certain = is_sibling || is_related(owner);
    const uint64_t mark = sleep_mark(owner);
    // A second look in one tick is given the same words.
    if (marked_ns_ != lookups.tick_ns() || mark != owner_mark_)
      held_asleep_ = mark == owner_mark_ && mark != 0;
    owner_mark_ = mark;
    marked_ns_ = lookups.tick_ns();
    return last_;
  }

 private:
  // The process's memory could not be read in time. An owner that held the mutex in its sleep, and has not
  // woken since, holds it still.
  [[nodiscard]] Holding remembered() const {
    Holding holding = last_;
    holding.certain = holding.certain && held_asleep_ && !holding.tasks.empty() &&
                      sleep_mark(waiter_.memory().at(holding.tasks[0])) == owner_mark_;
    return holding;
  }

  [[nodiscard]] bool is_related(const KernelObject& owner) const {
    const auto program = [](const KernelObject& task) {
      return task.follow("task_struct.mm").follow("mm_struct.exe_file").follow("file.f_inode");
    };
    return program(owner) && program(owner) == program(waiter_);
  }

  KernelObject waiter_;
  UserSpace::Place place_;
  bool is_private_;
  Holding last_{.owed = false, .in_doubt = true};
  int doubts_ = 0;
  uint64_t owner_mark_ = 0;
  int64_t marked_ns_ = 0;
  bool held_asleep_ = false;  // the mark was the same before the last reading and after it
};

}  // namespace

std::optional<Wait> pthread_mutex_wait(Sleeper& sleeper) {
  const uint64_t address = sleeper.record.arguments[0];
  const std::string name = fmt::format("{:#x}", address);
  const uint64_t key =
      mix(mix(static_cast<uint64_t>(sleeper.thread->pid), address), hash_text("pthread_mutex"));
  Wait wait{.object = key,
            .kind = &waits::pthread_mutex,
            .type = "pthread_mutex",
            .lock = keyed_label(key, name, {{"address", name}, {"type", std::string("pthread_mutex")}}),
            .phrase = "for pthread mutex " + name};
  const KernelObject inheriting =
      sleeper.task().follow("task_struct.pi_blocked_on").follow("rt_mutex_waiter.lock");
  if (!inheriting) {
    // What is no mutex does not become one, so any word that never changes will do.
    wait.tripwire = sleeper.task().member("task_struct.start_time").address();
    wait.look = MutexLook(sleeper, (sleeper.record.arguments[1] & FUTEX_PRIVATE_FLAG) != 0);
    return wait;
  }
  wait.look = [inheriting, place = UserSpace::Place{sleeper.thread, address}](Lookups& lookups) {
    Holding holding{.certain = true, .symbol = lookups.variable(place)};
    if (const KernelObject owner = inheriting.follow("rt_mutex_base.owner"))
      holding.tasks = {owner.address() & ~uint64_t{1}};
    return holding;
  };
  return wait;
}

}  // namespace kerntop
