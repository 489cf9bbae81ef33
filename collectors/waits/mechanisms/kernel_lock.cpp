// Mutexes, rwsems, semaphores and rt_mutexes, and whatever else the contention hooks saw begin.
#include "collectors/stacks/kernel_names.hpp"
#include "collectors/waits/mechanism.hpp"
#include "collectors/waits/mechanisms/kernel_lock_names.hpp"

namespace kerntop {
namespace {

// Each of these locks has a list of waiters, whose nodes lie on their stacks, followed by their tasks.
struct ListedLock {
  lock_type type;
  Id wait_list;
  Id first_waiter;  // newer kernels have this in place of the head
};
constexpr int64_t kTaskAfterNode = 2 * sizeof(uint64_t);

// arm64 keeps a signature in the upper bits of a saved return address. All kernel code has the same bits
// there.
uint64_t without_signature(uint64_t word, uint64_t any_code_address) {
  constexpr uint64_t kNeverSigned = (uint64_t{1} << 39U) - 1;
  return (word & kNeverSigned) | (any_code_address & ~kNeverSigned);
}

// The kernel leaves its locking code out of a sleeper's frames, so that is looked for in the words below
// them.
std::optional<ListedLock> kind_of_lock(Sleeper& sleeper) {
  const uint64_t first_frame = sleeper.record.stack.frames[0];
  std::vector<uint64_t> words = sleeper.stack_words();
  for (uint64_t& word : words) word = without_signature(word, first_frame);
  std::vector<std::string> names =
      sleeper.labels.waiting_functions({words.begin(), std::find(words.begin(), words.end(), first_frame)});
  if (!sleeper.functions().empty()) names.push_back(sleeper.functions().front());
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    if (name->starts_with("__mutex_lock") || name->starts_with("__ww_mutex_lock"))
      return ListedLock{LOCK_MUTEX, "mutex.wait_list", "mutex.first_waiter"};
    if (name->starts_with("rwsem_down_"))
      return ListedLock{LOCK_RWSEM, "rw_semaphore.wait_list", "rw_semaphore.first_waiter"};
    if (name->starts_with("__down") && !name->starts_with("__down_read") &&
        !name->starts_with("__down_write"))
      return ListedLock{LOCK_SEMAPHORE, "semaphore.wait_list", "semaphore.first_waiter"};
  }
  return std::nullopt;
}

// Nothing leads from a list without a head to its lock, but the waiter has the lock's address somewhere.
uint64_t lock_that_leads_to(Sleeper& sleeper, const KernelMemory::Ring& waiters, const ListedLock& kind) {
  constexpr uint64_t kTypeBits = 3;
  KernelMemory& memory = sleeper.memory;
  std::vector<uint64_t> guesses{sleeper.task().number("task_struct.blocked_on"),
                                sleeper.task().number("task_struct.blocker") & ~kTypeBits};
  guesses.insert(guesses.end(), sleeper.stack_words().begin(), sleeper.stack_words().end());
  std::erase_if(guesses, [&](uint64_t guess) {
    return guess % sizeof guess != 0 || !memory.is_ordinary(guess, sleeper.record.task);
  });
  const std::vector<uint64_t> firsts = memory.numbers(guesses, kind.first_waiter);
  for (size_t index = 0; index < guesses.size(); ++index) {
    const uint64_t link = memory.at(guesses[index]).member(kind.first_waiter).address();
    const bool is_a_waiters_own_link =
        memory.known_ring(link) != nullptr || memory.known_ring(link - sizeof link) != nullptr;
    if (memory.known_ring(firsts[index]) == &waiters && !is_a_waiters_own_link) return guesses[index];
  }
  return 0;
}

uint64_t find_lock(Sleeper& sleeper, const ListedLock& kind) {
  KernelMemory& memory = sleeper.memory;
  for (const KernelObject& place : sleeper.mentions_of_task()) {
    const uint64_t node = place.address() - kTaskAfterNode;
    KernelMemory::Ring* waiters = memory.ring(node);
    if (waiters == nullptr) continue;
    if (!memory.has(kind.wait_list)) {
      if (const uint64_t lock = lock_that_leads_to(sleeper, *waiters, kind)) return lock;
    } else if (const auto& heads = sleeper.non_waiters(*waiters, kTaskAfterNode); heads.size() == 1) {
      return memory.at(heads[0]).container(kind.wait_list).address();
    }
  }
  return 0;
}

// A reader-held rwsem remembers one reader, which may have left. On a real-time kernel, a lock's owner is
// that of its rt_mutex, and readers are not remembered at all.
Holding kernel_lock_holder(const KernelObject& lock, uint32_t type) {
  constexpr uint64_t kReaderOwned = 1;
  constexpr uint64_t kFlagBits = 7;
  const bool is_realtime = lock.memory().has("rwbase_rt.rtmutex");
  uint64_t word = 0;
  if (type == LOCK_RWSEM) {
    word = is_realtime ? lock.member("rwbase_rt.rtmutex").number("rt_mutex_base.owner") & ~kFlagBits
                       : lock.number("rw_semaphore.owner");
  } else if (type == LOCK_MUTEX && !is_realtime) {
    word = lock.number("mutex.owner");
  } else if (type == LOCK_RT_MUTEX || is_realtime) {
    word = type == LOCK_PERCPU_RWSEM || type == LOCK_SEMAPHORE ? 0 : lock.number("rt_mutex_base.owner");
  }
  if (!is_kernel_address(word)) return {};
  return {.tasks = {word & ~kFlagBits}, .certain = type != LOCK_RWSEM || (word & kReaderOwned) == 0};
}

// Readers of a terminal or a datagram socket take turns at waiting for input, by a mutex. A kernel thread's
// main loop may take its work from a semaphore.
bool is_queueing_for_work(Sleeper& sleeper, uint32_t type) {
  const LabelPtr stack = sleeper.labels.stack(sleeper.record.stack);
  if (type == LOCK_MUTEX) return stack->name == "n_tty_read" || stack->name == "__unix_dgram_recvmsg";
  if (type != LOCK_SEMAPHORE || !sleeper.is(THREAD_OF_KERNEL)) return false;
  const auto& frames = *stack->field<std::vector<std::string>>("frames");
  return !sleeper.is(THREAD_BLOCKED) || (frames.size() > 1 && frames[1] == "kthread");
}

// A lock that has no name is known by the file system that it guards, or by the function that waits for it.
std::pair<LabelPtr, std::string> label_and_words(Sleeper& sleeper, const lock_identity& identity) {
  const LabelPtr lock = sleeper.labels.lock(identity);
  if (lock->name != lock->text("address")) {
    const std::string subject = subject_of_lock(identity, sleeper);
    return {lock, subject.empty() ? lock->name : lock->name + " of " + subject};
  }
  if (const std::string place = file_system_of_lock(identity, sleeper); !place.empty())
    return {keyed_label(lock->key, "s_umount", lock->fields), "s_umount of " + place};
  const std::string& type = lock->text("type");
  if (sleeper.functions().empty()) return {lock, "a kernel " + type};
  const std::string name = type + " in " + sleeper.labels.stack(sleeper.record.stack)->name;
  return {keyed_label(lock->key, name, lock->fields), "a kernel " + name};
}

}  // namespace

Wait wait_for_kernel_lock(Sleeper& sleeper, uint64_t address, uint32_t type) {
  const lock_identity identity = sleeper.memory.source().identify(sleeper.record.task, address, type);
  const auto [lock, words] = label_and_words(sleeper, identity);
  const std::string& kind = KernelNames::type(identity.type)->name;
  // A writer holds a real-time rwsem's rt_mutex while it waits for the readers to leave.
  const bool awaits_readers = type == LOCK_RWSEM && sleeper.memory.has("rwbase_rt.rtmutex") &&
                              kernel_lock_holder(sleeper.memory.at(address), type).tasks ==
                                  std::vector<uint64_t>{sleeper.record.task};
  return {.object = mix(identity.address, awaits_readers ? 1 : 0),
          .kind = &waits::kernel_lock,
          .type = kind,
          .lock = lock,
          .phrase = "for " + words,
          .for_work = is_queueing_for_work(sleeper, type),
          .look = [object = sleeper.memory.at(address), type, awaits_readers, waiter = sleeper.record.task,
                   call_of = CallReader(sleeper)](Lookups&) {
            Holding holding = awaits_readers ? Holding{} : kernel_lock_holder(object, type);
            // An rwsem remembers its last reader even after that has left, and it may have been the waiter.
            if (!holding.certain && holding.tasks == std::vector<uint64_t>{waiter}) return Holding{};
            if (!holding.tasks.empty())
              holding.condition = activity_in_kernel(object.memory().at(holding.tasks[0]), call_of);
            return holding;
          }};
}

std::optional<Wait> kernel_lock_wait(Sleeper& sleeper) {
  if (sleeper.record.lock != 0)
    return wait_for_kernel_lock(sleeper, sleeper.record.lock, sleeper.record.lock_type);
  if (const KernelObject lock =
          sleeper.task().follow("task_struct.pi_blocked_on").follow("rt_mutex_waiter.lock"))
    return wait_for_kernel_lock(sleeper, lock.address(), LOCK_RT_MUTEX);
  const std::optional<ListedLock> kind = kind_of_lock(sleeper);
  const uint64_t lock = kind ? find_lock(sleeper, *kind) : 0;
  return lock != 0 ? std::optional(wait_for_kernel_lock(sleeper, lock, kind->type)) : std::nullopt;
}

}  // namespace kerntop
