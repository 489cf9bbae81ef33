// System V semaphores. They serve as locks and as queues of work alike, and record no owner as such.
#include <sys/sem.h>

#include "collectors/kernel/system_calls.hpp"
#include "collectors/waits/kernel_tasks.hpp"
#include "collectors/waits/mechanism.hpp"

namespace kerntop {
namespace {

KernelObject semaphore_set_by_id(const KernelObject& task, uint32_t id) {
  // The boot option ipcmni_extend gives the index more of the id's bits.
  constexpr std::array<uint32_t, 2> kIndexCounts{1U << 15U, 1U << 24U};
  const KernelObject sets = task.follow("task_struct.nsproxy")
                                .follow("nsproxy.ipc_ns")
                                .member("ipc_namespace.ids")
                                .member("ipc_ids.ipcs_idr");
  for (const uint32_t count : kIndexCounts) {
    const KernelObject set = idr_entry(sets, id % count);
    if (set && set.number("kern_ipc_perm.id") == id) return set;
  }
  return task.memory().at(0);
}

// The sem_queue by which the thread waits.
KernelObject semaphore_request(Sleeper& sleeper) {
  for (const KernelObject& place : sleeper.mentions_of_task()) {
    const KernelObject request = place.container("sem_queue.sleeper");
    const KernelObject link = request.member("sem_queue.list");
    if (static_cast<int32_t>(request.number("sem_queue.status")) == -EINTR &&
        link.pointer().pointer(1) == link)
      return request;
  }
  return sleeper.memory.at(0);
}

// libdevmapper makes a semaphore with such a key, and waits for udev's rules to bring it to 0.
bool is_udev_cookie(const KernelObject& set) {
  constexpr uint64_t kCookieMagic = 0x0d4d;
  return set.number("kern_ipc_perm.key") >> 16U == kCookieMagic;
}

class SemaphoreLook {
 public:
  SemaphoreLook(const Sleeper& sleeper, const KernelObject& set, const KernelObject& request,
                sembuf operation)
      : waiter_(sleeper.task()), set_(set), request_(request), operation_(operation), call_of_(sleeper) {}

  [[nodiscard]] KernelObject semaphore() const {
    return set_.member("sem_array.sems").element("sem", operation_.sem_num);
  }

  Holding operator()(Lookups& /*lookups*/) const {
    if (!queue_is_whole()) return {.owed = false, .in_doubt = true};
    const std::vector<uint64_t> lists = undo_lists();
    return lists.empty() ? last_taker() : holders_with(lists);
  }

 private:
  // Only those who are in it tell a pool from a lock. All its nodes but the head are requests.
  [[nodiscard]] bool queue_is_whole() const {
    const KernelMemory::Ring* queue = set_.memory().ring(request_.member("sem_queue.list").address());
    if (queue == nullptr) return false;
    const auto pending = std::ranges::count(set_.memory().numbers(queue->nodes, "sem_queue.status"),
                                            static_cast<uint32_t>(-EINTR));
    return static_cast<size_t>(pending) + 1 >= queue->nodes.size();
  }

  // Those of the processes that took it with SEM_UNDO, and have not given it back.
  [[nodiscard]] std::vector<uint64_t> undo_lists() const {
    KernelMemory& memory = set_.memory();
    const Member* layout = memory.layout("sem_undo.semadj");
    const bool is_inline = layout != nullptr && layout->size == 0;
    std::vector<uint64_t> lists;
    for (const KernelObject& undo : memory.list(set_.member("sem_array.list_id"), "sem_undo.list_id")) {
      const KernelObject all = is_inline ? undo.member("sem_undo.semadj") : undo.follow("sem_undo.semadj");
      const std::string bytes =
          memory.at(all.address() + operation_.sem_num * sizeof(int16_t)).bytes(sizeof(int16_t));
      const int adjustment = bytes.empty() ? 0 : load<int16_t>(bytes.data());
      if (operation_.sem_op == 0 ? adjustment < 0 : adjustment > 0)
        lists.push_back(undo.number("sem_undo.ulp"));
    }
    return lists;
  }

  [[nodiscard]] KernelObject last_operator() const { return task_of_pid(semaphore().follow("sem.sempid")); }

  // Nothing leads from such a list to its process, which is most often the last to have touched the
  // semaphore.
  [[nodiscard]] std::vector<KernelObject> processes_with(const std::vector<uint64_t>& lists) const {
    KernelMemory& memory = set_.memory();
    if (lists == std::vector{last_operator().number("task_struct.sysvsem")}) return {last_operator()};
    const KernelObject own = waiter_.follow("task_struct.group_leader");
    std::vector<uint64_t> all{own.address()};
    for (const KernelObject& process : memory.list(own.member("task_struct.tasks"), "task_struct.tasks"))
      all.push_back(process.address());
    const std::vector<uint64_t> theirs = memory.numbers(all, "task_struct.sysvsem");
    std::vector<KernelObject> found;
    for (size_t index = 0; index < all.size(); ++index) {
      if (theirs[index] != 0 && std::ranges::find(lists, theirs[index]) != lists.end())
        found.push_back(memory.at(all[index]));
    }
    return found;
  }

  // How many of the process's threads are in the same queue.
  [[nodiscard]] size_t waiters_of(const KernelObject& process) const {
    const KernelMemory::Ring* queue = set_.memory().ring(request_.member("sem_queue.list").address());
    if (queue == nullptr) return 0;
    return static_cast<size_t>(std::ranges::count(set_.memory().numbers(queue->nodes, "sem_queue.pid"),
                                                  process.number("task_struct.thread_pid")));
  }

  // Servers take turns at waiting for connections by holding a semaphore meanwhile.
  [[nodiscard]] bool awaits_clients(const KernelObject& process) const {
    return std::ranges::any_of(threads_of(process), [&](const KernelObject& thread) {
      const int32_t call = call_of_(thread).number;
      return call == CALL_accept || call == CALL_accept4 || sleep_in_call(call) == SLEEP_EPOLL;
    });
  }

  [[nodiscard]] Holding holders_with(const std::vector<uint64_t>& lists) const {
    Holding holding{.by_process = true};
    for (const KernelObject& process : processes_with(lists)) {
      // One that takes and never gives, and is back for more, is a consumer.
      if (waiters_of(process) >= threads_of(process).size()) return {.owed = false};
      holding.tasks.push_back(process.address());
      holding.only_if_holder_is_stuck = holding.only_if_holder_is_stuck || awaits_clients(process);
    }
    holding.certain = holding.tasks.size() == 1;
    return holding;
  }

  // Without SEM_UNDO, there is only the last process whose operation went through.
  [[nodiscard]] Holding last_taker() const {
    const KernelObject taker = last_operator();
    if (is_udev_cookie(set_)) return {};
    // Any of these times is set by the first operation, which setting a value is not.
    const bool was_used =
        (semaphore().number("sem.sem_otime") | set_.member("sem_array.sems").number("sem.sem_otime")) != 0;
    if (!was_used || !semaphore().follow("sem.sempid") || waiters_of(taker) != 0) return {.owed = false};
    // It has died without giving the semaphore back.
    if (!taker) return {};
    // One that is at work may have taken a job, not a lock.
    Holding holding{.tasks = {taker.address()}, .by_process = true};
    holding.only_if_holder_is_stuck = sleep_mark(taker) == 0 || awaits_clients(taker);
    return holding;
  }

  KernelObject waiter_;
  KernelObject set_;
  KernelObject request_;
  sembuf operation_;
  CallReader call_of_;
};

}  // namespace

std::optional<Wait> semaphore_set_wait(Sleeper& sleeper) {
  const auto id = static_cast<uint32_t>(sleeper.record.arguments[0]);
  const KernelObject set = semaphore_set_by_id(sleeper.task(), id);
  const KernelObject request = semaphore_request(sleeper);
  const std::string blocking = request.follow("sem_queue.blocking").bytes(sizeof(sembuf));
  if (!set || blocking.empty()) return std::nullopt;
  const auto operation = load<sembuf>(blocking.data());
  const uint64_t count = set.number("sem_array.sem_nsems");
  if (operation.sem_num >= count) return std::nullopt;

  const SemaphoreLook look(sleeper, set, request, operation);
  Wait wait = named_wait(
      look.semaphore(), waits::semaphore_set,
      count == 1 ? fmt::format("semid {}", id) : fmt::format("semid {}[{}]", id, operation.sem_num));
  wait.object = mix(wait.object, operation.sem_op == 0 ? 1 : 0);
  wait.phrase = (is_udev_cookie(set) ? "for udev to release " : "for ") + ("System V semaphore " + wait.name);
  wait.confirm = fmt::format("nsenter -t {} -i ipcs -s -i {}", sleeper.thread->pid, id);
  wait.tripwire = look.semaphore().member("sem.sempid").address();
  wait.look = look;
  return wait;
}

}  // namespace kerntop
