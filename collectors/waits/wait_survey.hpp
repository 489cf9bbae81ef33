#pragma once

#include <deque>

#include "collectors/waits/flow_watch.hpp"
#include "collectors/waits/thread_tracker.hpp"

namespace kerntop {

// What lasts from tick to tick, and is lent to each tick's search.
struct ChainTools {
  TaskTable& table;
  KernelNames& labels;
  KernelMemory& memory;
  Lookups& lookups;
  ThreadTracker& tracker;
  FlowWatch& flows;
};

struct Waiter;
struct Sighting;

// A thread or a process that may be the one that somebody waits for.
struct Holder {
  uint64_t key = 0;  // a process has its first thread's
  uint64_t task = 0;
  std::vector<uint64_t> threads;  // the keys of all that it stands for, in ascending order
  TrackedThread* thread = nullptr;
  std::vector<Sighting*> sightings;  // those that name it
  std::vector<Waiter*> waiters;      // its own waits

  [[nodiscard]] bool is_one_thread() const { return threads.size() <= 1; }
  // Stopped or frozen.
  [[nodiscard]] bool is_halted() const;
};

// What the look at one object found. All who wait for the object share it.
struct Sighting {
  Holding holding;
  bool settled = true;  // none of its look-ups is still unanswered
  uint64_t tripwire_value = 0;
  std::vector<Holder*> holders;
  std::vector<Waiter*> waiters;
};

// One wait of one thread.
struct Waiter {
  enum class Standing : uint8_t { idle, needs_sign, stalled };

  uint64_t id = 0;
  TrackedThread* thread = nullptr;
  Wait* wait = nullptr;
  Sighting* sighting = nullptr;
  std::vector<Holder*> part_of;  // the holders that its thread is, or belongs to
  bool has_woken = false;        // while the survey was made, so that what was read may be of another wait
  int64_t since_ns = 0;
  Standing standing = Standing::idle;

  [[nodiscard]] uint64_t key() const { return thread->record.key; }
  [[nodiscard]] const Holding& holding() const { return sighting->holding; }
  [[nodiscard]] bool is_stalled() const { return standing == Standing::stalled; }
};

// Reads one tick's evidence: what the waiting threads wait for, who may hold that, what those wait for in
// their turn, and so on. It judges none of it.
class WaitSurvey {
 public:
  WaitSurvey(const ChainTools& tools, int64_t tick_ns, const std::vector<uint64_t>& waiting);

  std::deque<Waiter>& waiters() { return waiters_; }

 private:
  std::vector<Waiter*> add_waiters(const std::vector<uint64_t>& keys);
  Waiter& add_waiter(uint64_t id, TrackedThread& thread, Wait& wait);
  // Returns the first waiter for each object that is new.
  std::vector<Waiter*> first_for_each_object(const std::vector<Waiter*>& waiters);
  void look_at(std::vector<Waiter*> lookers);
  // Returns the holders that had not been met before.
  std::vector<Holder*> meet_holders(const std::vector<Waiter*>& lookers);
  void read_threads(Holder& holder, bool as_process);
  // Returns the keys of their threads that may be waiting.
  std::vector<uint64_t> describe(const std::vector<Holder*>& holders);
  void join_holders_to_waiters();
  void apply_identities();
  void note_woken();

  ChainTools tools_;
  int64_t tick_ns_;
  std::deque<Waiter> waiters_;
  FlatMap<std::vector<Waiter*>> waiters_by_thread_;
  std::unordered_map<uint64_t, Sighting> sightings_;     // by object
  std::map<std::pair<uint64_t, bool>, Holder> holders_;  // by task, and whether it stands for its process
};

bool is_stopped_or_frozen(const thread_record& record);

}  // namespace kerntop
