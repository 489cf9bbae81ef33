#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <span>

#include "base/flat_map.hpp"
#include "collectors/tasks/identities.hpp"
#include "model/filter.hpp"

namespace kerntop {

// The latest word on a thread.
struct TaskUpdate {
  uint64_t key = 0;
  uint64_t process_key = 0;
  int64_t time_ns = 0;
  int64_t start_ns = 0;
  int64_t watched_since_ns = 0;
  int32_t global_tid = 0;
  int32_t tid = 0;  // this and `pid` are 0 outside kerntop's pid namespace
  int32_t pid = 0;
  std::string comm;
  std::string process_comm;
  LabelPtr cgroup;
  std::optional<uint32_t> uid;  // its process's effective one
  bool watched = true;          // as far as the source can tell
  bool execed = false;
  bool exited = false;
  bool lingers = false;  // with `exited`: it has only begun to exit, and let_go() will follow
  bool process_exited = false;
  Value peak_rss_bytes = kUnknown;
  int32_t parent_pid = 0;  // 0 if it is unknown
};

struct ThreadInfo {
  Task task;
  bool watched = false;
  int64_t watched_since_ns = 0;
  int64_t tid_reused_ns = INT64_MAX;  // when another task took its tid
};

// A process that has exited.
struct Obituary {
  Task task;
  Value peak_rss_bytes = kUnknown;
};

// The one place that knows each task's process, name, cgroup, container and user. Safe to use from any
// thread.
class TaskTable {
 public:
  static constexpr size_t kMostDead = 16384;
  // How long a source waits for names at its start, so that the first frame has them.
  static constexpr int64_t kFirstNamesNs = 300 * kMillisecond;

  explicit TaskTable(Filter filter) : filter_(std::move(filter)) {}

  void apply(const TaskUpdate& update);
  void set_user(uint64_t process_key, uint32_t uid);
  // Has the names of new users and containers looked up, and takes in those that are found within that time.
  void look_up_names(int64_t patience_ns = 0);
  // The kernel no longer has the task.
  void let_go(uint64_t key, int64_t time_ns);
  // Asks once about each task that began to exit before `time_ns` and still exists, given its tid. One that
  // hangs there counts as alive again. `hangs` may use the table.
  void revive_hung(int64_t time_ns, const std::function<bool(int32_t)>& hangs);
  // Asks again about a few of those, in turn. One that has got through counts as exited.
  void recheck_hung(const std::function<bool(int32_t)>& hangs);
  // Marks as exited the tasks that a listing of all of them, begun at `began_ns`, did not mention.
  void bury_unlisted(int64_t began_ns);
  // Forgets the tasks that were gone before `time_ns`.
  void reclaim(int64_t time_ns);

  // A thread that calls exec takes over its leader's id and start time, but keeps its key. Given a key that
  // was worked out from those two, as a lock holder's is, this returns the one that the task goes by.
  uint64_t current_key(uint64_t key);
  std::optional<ThreadInfo> by_key(uint64_t key);
  // The same for many keys, but faster. `visit` is given each key's index, and must not use the table.
  void by_keys(std::span<const uint64_t> keys,
               const std::function<void(size_t, std::optional<ThreadInfo>)>& visit);
  // The thread that had the global id at that time.
  std::optional<ThreadInfo> by_tid(int32_t global_tid, int64_t time_ns);
  std::optional<Task> process(uint64_t process_key);
  // How often the process has been seen to call exec.
  uint32_t execs(uint64_t process_key);
  // The live threads of these processes.
  std::vector<int32_t> global_tids(const std::vector<int32_t>& pids);
  // The live threads of that name.
  std::vector<int32_t> global_tids(std::string_view comm);
  // How many threads the filter admits, of those that have lived since then.
  int64_t watched_threads(int64_t since_ns);

  // While this is on, each watched process that exits leaves an obituary.
  void keep_obituaries(bool on);
  std::vector<Obituary> take_obituaries();

 private:
  struct Process {
    LabelPtr label;
    LabelPtr comm;
    LabelPtr cgroup;
    IdentityPtr container;
    IdentityPtr user;
    uint64_t heir = 0;     // the thread that replaced its leader
    uint32_t threads = 0;  // in the table, dead ones too
    uint32_t live_threads = 0;
    uint32_t execs = 0;
    bool admitted = false;
  };

  struct Thread {
    LabelPtr label;
    LabelPtr cgroup;
    IdentityPtr container;
    uint64_t process_key = 0;
    uint64_t predecessor = 0;  // the key of the task that had its tid before
    int64_t start_ns = 0;      // since when it has had its tid
    int64_t heard_ns = 0;
    int64_t watched_since_ns = 0;
    int32_t global_tid = 0;
    bool watched = false;
    bool gone = false;
  };

  void update_process(Process& process, const TaskUpdate& update);
  void leave_tid(const TaskUpdate& update);
  void mark_exited(Thread& thread);
  void bury(uint64_t key, Thread& thread, int64_t time_ns);
  void forget_oldest();
  std::vector<int32_t> live_tids(const std::function<bool(const Label&)>& wanted);
  static bool is_watched(const Thread& thread, const Process& process);
  ThreadInfo describe(const Thread& thread);
  static Task describe(const Process& process);

  Filter filter_;
  Identities identities_{filter_};
  std::mutex lookup_mutex_;  // taken before the other
  BackgroundLookup lookup_;
  std::mutex mutex_;
  FlatMap<Thread> threads_;
  FlatMap<Process> processes_;
  FlatMap<uint64_t> keys_by_tid_;
  // Times and keys, oldest first.
  std::deque<std::pair<int64_t, uint64_t>> exiting_;
  std::deque<uint64_t> revived_;
  std::deque<std::pair<int64_t, uint64_t>> dead_;
  LabelPtr last_comm_;
  bool keeps_obituaries_ = false;
  std::vector<Obituary> obituaries_;
};

// Whatever keeps a task table up to date: BPF, /proc or a trace file.
class TaskSource {
 public:
  struct Size {
    Task task;
    Value rss_bytes;
    Value peak_rss_bytes;
  };

  explicit TaskSource(Filter filter) : table_(std::move(filter)) {}
  TaskSource(const TaskSource&) = delete;
  TaskSource& operator=(const TaskSource&) = delete;
  virtual ~TaskSource() = default;

  TaskTable& table() { return table_; }
  // Brings the table up to date with all that has happened before the call.
  virtual void sync() {}
  // For an event that carries only a tid. Never fails: a stranger gets a stand-in.
  virtual ThreadInfo resolve(int32_t global_tid, int64_t time_ns) = 0;
  // Of each live, watched process that has memory; nothing if the source cannot tell.
  virtual std::optional<std::vector<Size>> sizes() { return std::nullopt; }
  // Why its answers are not to be fully trusted, or empty.
  [[nodiscard]] virtual std::string caveat() const { return {}; }

 private:
  TaskTable table_;
};

// Stand-ins for work that belongs to no task in the table.
const Task& interrupts_task();
const Task& outside_task();

}  // namespace kerntop
