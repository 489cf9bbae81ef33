// CPython's GIL, and the locks of its module `threading`.
#include <set>

#include "collectors/userspace/runtimes/cached_memory.hpp"
#include "collectors/userspace/runtimes/cpython/frames.hpp"
#include "collectors/userspace/runtimes/cpython/interpreter.hpp"

namespace kerntop {
namespace cpython {
namespace {

constexpr size_t kMostFrames = 32;
constexpr size_t kMostFramedThreads = 64;
// In a lock's object: its semaphore or mutex, and then a reentrant one's owner.
constexpr uint64_t kLockMember = 16;
constexpr uint64_t kOwnerMember = 24;

// Conditions, events, queues and joins are all made of a lock that somebody else releases.
bool waits_for_work(const Frame& frame) {
  const std::string_view function = std::string_view(frame.function).substr(frame.function.rfind('.') + 1);
  return frame.file.ends_with("/threading.py") &&
         (function == "wait" || function == "join" || function == "_wait_for_tstate_lock" ||
          function == "_shutdown");
}

class LockFinder {
 public:
  LockFinder(Memory& memory, const Layout& layout, const std::vector<PythonThread>& threads)
      : memory_(memory), layout_(layout), objects_(memory, layout), threads_(threads) {}

  std::vector<ProgramWait> waits_of(const std::vector<AskedThread>& sleepers) {
    std::map<int32_t, uint64_t> futexes;
    for (const AskedThread& sleeper : sleepers) futexes[sleeper.id] = sleeper.futex;
    std::vector<ProgramWait> found;
    for (const PythonThread& thread : threads_) {
      const uint64_t futex = futexes[thread.id];
      if (auto wait = futex != 0 ? unless_torn([&] { return wait_of(thread, futex); }) : std::nullopt)
        found.push_back(std::move(*wait));
    }
    return found;
  }

 private:
  bool is_lock(uint64_t object) {
    const std::string type = unless_torn([&] { return objects_.type_of(object); });
    return type == "_thread.lock" || type == "_thread.RLock";
  }

  // The lock that a thread sleeps on, or 0.
  uint64_t lock_behind(uint64_t futex, const Frame& caller) {
    constexpr uint64_t kBoundObject = 24;
    // A parked thread sleeps on a semaphore of its own, which follows the address of the mutex.
    if (layout_.minor >= kSelfDescribing) {
      const uint64_t parked_on = memory_.get(futex - sizeof(uint64_t)) - kLockMember;
      if (is_lock(parked_on)) return parked_on;
    }
    // Otherwise the lock, or a method of it, is among the caller's values. Those may be stale, so the
    // semaphore decides.
    for (size_t index = 0; index < caller.value_count; ++index) {
      const uint64_t value = memory_.try_get<uint64_t>(caller.values + index * sizeof(uint64_t)).value_or(0);
      if (value == 0) continue;
      for (const uint64_t object : {value, memory_.try_get<uint64_t>(value + kBoundObject).value_or(0)}) {
        if (object != 0 && memory_.try_get<uint64_t>(object + kLockMember) == futex && is_lock(object))
          return object;
      }
    }
    return 0;
  }

  std::optional<ProgramWait> wait_of(const PythonThread& thread, uint64_t futex) {
    const std::vector<Frame> top = objects_.frames_of(thread.state, 1);
    const uint64_t lock = top.empty() || waits_for_work(top[0]) ? 0 : lock_behind(futex, top[0]);
    if (lock == 0) return std::nullopt;
    const std::string place = top[0].text();
    ProgramWait wait{thread.id, &waits::python_lock, lock, place, "for a Python lock in " + place};
    if (objects_.type_of(lock) != "_thread.RLock") return wait;
    const auto owner = std::ranges::find(threads_, memory_.get(lock + kOwnerMember), &PythonThread::pthread);
    if (owner != threads_.end() && owner->id != thread.id) wait.holder = owner->id;
    return wait;
  }

  Memory& memory_;
  const Layout& layout_;
  Objects objects_;
  const std::vector<PythonThread>& threads_;
};

// Holders first, since there may be too many.
void add_frames(Objects& objects, const std::vector<PythonThread>& threads, std::vector<int32_t> wanted,
                Reading& into) {
  wanted.insert(wanted.begin(), into.global_holder);
  for (const ProgramWait& wait : into.waits) wanted.push_back(wait.holder);
  for (const ProgramWait& wait : into.waits) wanted.push_back(wait.thread);
  std::set<int32_t> done{0};
  for (const int32_t id : wanted) {
    if (done.size() > kMostFramedThreads || !done.insert(id).second) continue;
    const auto thread = std::ranges::find(threads, id, &PythonThread::id);
    if (thread == threads.end()) continue;
    ProgramThread& framed = into.threads.emplace_back(ProgramThread{id});
    for (const Frame& frame : objects.frames_of(thread->state, kMostFrames))
      framed.frames.push_back(frame.text());
  }
}

Reading read(const RuntimeRequest& request, const OpenProcess& open_process) {
  const std::unique_ptr<Process> process = open_process(request.threads[0].pid);
  if (!process) return {};
  const std::optional<Interpreter> known = from_memo<Interpreter>(request.memo);
  Interpreter interpreter = known ? *known : Interpreter::find(*process);
  CachedMemory memory(process->memory());
  const std::vector<PythonThread> threads = threads_of(memory, interpreter, request.main_id);
  if (interpreter.gil == 0 && !threads.empty()) interpreter.gil = find_gil(memory, interpreter, threads);

  LockFinder locks(memory, interpreter.layout(), threads);
  Reading reading{
      .memo = to_memo(interpreter), .waits = locks.waits_of(request.threads), .global_lock = interpreter.gil};
  const PythonThread* holder = gil_holder(memory, interpreter.gil, threads);
  memory.forget();
  if (!reading.waits.empty())
    reading.waits = agreed(std::move(reading.waits), locks.waits_of(request.threads));
  if (holder != nullptr && holder == gil_holder(memory, interpreter.gil, threads))
    reading.global_holder = holder->id;
  Objects objects(memory, interpreter.layout());
  add_frames(objects, threads, request.framed, reading);
  return reading;
}

}  // namespace
}  // namespace cpython

const Runtime runtimes::cpython{
    .name = "Python",
    .recognises =
        [](const ProgramNames& names) {
          return names.process.starts_with("python") || names.file.starts_with("python") ||
                 names.file.starts_with("uwsgi");
        },
    // A waiter for the GIL wakes every 5 ms.
    .is_worth_a_look = [](const ThreadSigns& signs) { return signs.sleeps_long || signs.wakes_often; },
    .may_wait = [](const ThreadSigns& signs) { return signs.sleep == SLEEP_FUTEX; },
    .read = kerntop::cpython::read,
    .confirm = [](int32_t pid) { return fmt::format("py-spy dump --nonblocking --pid {}", pid); }};

}  // namespace kerntop
