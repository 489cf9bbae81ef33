// glibc's mutexes, rwlocks and stdio locks, and PI futexes. A call to futex does not say which of them it
// waits for, if any, so that is settled by the words around the futex.
#include <linux/futex.h>

#include "bpf/common/glibc_locks.h"
#include "collectors/waits/kernel_tasks.hpp"
#include "collectors/waits/mechanisms/user_lock_owner.hpp"

namespace kerntop {
namespace {

// A lock at some place in a process, which goes by its address until its symbol is known.
class UserLock {
 public:
  UserLock(const LabelPtr& thread, uint64_t address) : place_{thread, address} {}

  // Nothing if they could not be read in time.
  std::optional<UserSpace::Words> words(Lookups& lookups) const {
    return place_.address != 0 ? lookups.words(place_) : UserSpace::Words{};
  }

  void look_up_name(Lookups& lookups) {
    if (symbol_.empty()) symbol_ = lookups.variable(place_);
  }

  [[nodiscard]] WaitIdentity identity(const WaitKind& kind, std::string_view noun = {}) const {
    const std::string address = fmt::format("{:#x}", place_.address);
    const std::string& name = symbol_.empty() ? address : symbol_;
    const uint64_t key =
        mix(mix(static_cast<uint64_t>(place_.thread->pid), place_.address), hash_text(kind.type));
    return {.kind = &kind,
            .phrase = fmt::format("for {} {}", noun.empty() ? kind.words : noun, name),
            .lock = keyed_label(key, name, {{"address", address}, {"type", std::string(kind.type)}})};
  }

 private:
  UserSpace::Place place_;
  std::string symbol_;
};

class GlibcLockLook {
 public:
  // Either address is 0 if the call cannot be for such a lock.
  GlibcLockLook(const Sleeper& sleeper, uint64_t mutex, uint64_t rwlock)
      : waiter_(sleeper.task()),
        mutex_{sleeper.thread, mutex},
        rwlock_{sleeper.thread, rwlock},
        owners_(sleeper) {}

  Holding operator()(Lookups& lookups) {
    // A lock has no owner for a moment as it changes hands. Whatever has none time after time is no lock.
    constexpr int kMostDoubts = 3;
    if (!last_.owed && doubts_ >= kMostDoubts) return {.owed = false};
    const std::optional<UserSpace::Words> mutex = mutex_.words(lookups);
    const std::optional<UserSpace::Words> rwlock = rwlock_.words(lookups);
    if (!mutex || !rwlock) return remembered();
    std::optional<Holding> found = as_mutex(*mutex, lookups);
    if (!found) found = as_rwlock(*rwlock, lookups);
    if (!found) {
      ++doubts_;
      last_.tasks.clear();
      return last_;
    }
    last_ = std::move(*found);
    const uint64_t mark = owner_mark();
    // A second look in one tick is given the same words.
    if (marked_ns_ != lookups.tick_ns() || mark != owner_mark_)
      held_asleep_ = mark == owner_mark_ && mark != 0;
    owner_mark_ = mark;
    marked_ns_ = lookups.tick_ns();
    return last_;
  }

 private:
  std::optional<Holding> as_mutex(const UserSpace::Words& words, Lookups& lookups) {
    // Only a thread that has that descriptor makes it a lock.
    if (const uint64_t descriptor = recursive_lock_owner(words.data())) {
      if (Holding holding = owners_.by_descriptor(descriptor); holding.certain) {
        mutex_.look_up_name(lookups);
        holding.identity = mutex_.identity(waits::pthread_mutex, "stdio lock");
        return holding;
      }
    }
    const uint32_t tid = mutex_owner(words.data());
    if (tid == 0) return std::nullopt;
    Holding holding = owners_.by_id(tid);
    mutex_.look_up_name(lookups);
    holding.identity = mutex_.identity(waits::pthread_mutex);
    return holding;
  }

  std::optional<Holding> as_rwlock(const UserSpace::Words& words, Lookups& lookups) {
    const rwlock_holders holders = holders_of_rwlock(words.data());
    if (holders.writer == 0 && holders.readers == 0) return std::nullopt;
    Holding holding;
    if (holders.writer != 0) {
      holding = owners_.by_id(holders.writer);
    } else if (!owners_.is_shared()) {
      // The readers are among the waiter's fellow threads, and one that is stuck is the likeliest.
      holding = {.tasks = {waiter_.address()}, .by_process = true};
    }
    rwlock_.look_up_name(lookups);
    holding.identity =
        rwlock_.identity(waits::pthread_rwlock, holders.writer != 0 ? "" : "read-locked pthread rwlock");
    return holding;
  }

  [[nodiscard]] uint64_t owner_mark() const {
    return last_.tasks.empty() ? 0 : sleep_mark(waiter_.memory().at(last_.tasks[0]));
  }

  // The process's memory could not be read in time. An owner that held the lock in its sleep, and has not
  // woken since, holds it still.
  [[nodiscard]] Holding remembered() const {
    Holding holding = last_;
    holding.certain = holding.certain && held_asleep_ && owner_mark() == owner_mark_;
    return holding;
  }

  KernelObject waiter_;
  UserLock mutex_;
  UserLock rwlock_;
  OwnerFinder owners_;
  Holding last_{.owed = false, .in_doubt = true};
  int doubts_ = 0;
  uint64_t owner_mark_ = 0;
  int64_t marked_ns_ = 0;
  bool held_asleep_ = false;  // the mark was the same before the last reading and after it
};

}  // namespace

std::optional<Wait> glibc_lock_wait(Sleeper& sleeper) {
  const auto [futex, operation, argument] = std::to_array(sleeper.record.arguments);
  UserLock lock(sleeper.thread, futex);
  const WaitIdentity unnamed = lock.identity(waits::pthread_mutex);
  Wait wait{.object = unnamed.lock->key,
            .kind = unnamed.kind,
            .type = std::string(unnamed.kind->type),
            .lock = unnamed.lock,
            .phrase = unnamed.phrase};
  if (const KernelObject inheriting =
          sleeper.task().follow("task_struct.pi_blocked_on").follow("rt_mutex_waiter.lock")) {
    wait.look = [inheriting, lock](Lookups& lookups) mutable {
      lock.look_up_name(lookups);
      Holding holding{.certain = true, .identity = lock.identity(waits::pthread_mutex)};
      if (const KernelObject owner = inheriting.follow("rt_mutex_base.owner"))
        holding.tasks = {owner.address() & ~uint64_t{1}};
      return holding;
    };
    return wait;
  }
  const auto value = static_cast<uint32_t>(argument);
  const uint64_t mutex = is_mutex_value(value) ? futex : 0;
  const bool by_bitset = (static_cast<int>(operation) & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
  const uint64_t rwlock = by_bitset ? rwlock_around(futex, value) : 0;
  if (mutex == 0 && rwlock == 0) return std::nullopt;
  // What is no lock does not become one, so any word that never changes will do.
  wait.tripwire = sleeper.task().member("task_struct.start_time").address();
  wait.look = GlibcLockLook(sleeper, mutex, rwlock);
  return wait;
}

}  // namespace kerntop
