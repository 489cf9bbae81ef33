#pragma once

#include <deque>

#include "collectors/waits/answer_watch.hpp"
#include "collectors/waits/cpu_watch.hpp"
#include "collectors/waits/flow_watch.hpp"
#include "collectors/waits/polled_waits.hpp"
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
  CpuWatch& cpus;
  AnswerWatch& answers;
  PolledWaits& polled;
};

struct Waiter;
struct Sighting;

// A thread or a process that may be the one that somebody waits for.
struct Holder {
  uint64_t key = 0;  // a process has its first thread's
  uint64_t task = 0;
  std::vector<uint64_t> threads;  // the keys of all that it stands for, in ascending order
  std::vector<uint64_t> tasks;    // their addresses, in any order
  TrackedThread* thread = nullptr;
  // One of its threads that is at a full CPU, if it was asked for something.
  uint64_t busy_key = 0;
  CpuWatch::Load load;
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
  uint64_t key = 0;  // its thread's
  uint64_t task = 0;
  // One of these two is null. A thread that polls is only described if it comes to stand in a chain.
  TrackedThread* thread = nullptr;
  PolledWait* polled = nullptr;
  Wait* wait = nullptr;
  Sighting* sighting = nullptr;
  std::vector<Holder*> part_of;  // the holders that its thread is, or belongs to
  bool has_woken = false;        // while the survey was made, so that what was read may be of another wait
  bool is_for_client = false;
  bool has_fallen_silent = false;  // its endpoint answered quickly until lately
  int64_t began_ns = 0;
  int64_t since_ns = 0;  // when it became a stall, which may be later
  Standing standing = Standing::idle;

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
  void add_polled(const std::vector<PolledWait*>& waits, std::vector<Waiter*>& added);
  void add_polled_of_holders(const std::vector<Waiter*>& lookers, const std::vector<Holder*>& met,
                             std::vector<Waiter*>& added);
  Waiter& add_waiter(Waiter waiter);
  uint64_t key_of_tid(uint64_t global_tid);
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
  void find_busy_thread(Holder& holder);

  ChainTools tools_;
  int64_t tick_ns_;
  std::deque<Waiter> waiters_;
  FlatMap<std::vector<Waiter*>> waiters_by_thread_;
  FlatMap<Waiter*> sleeps_;                              // by thread: the wait that it sleeps in
  std::unordered_map<uint64_t, Sighting> sightings_;     // by object
  std::map<std::pair<uint64_t, bool>, Holder> holders_;  // by task, and whether it stands for its process
};

bool is_stopped_or_frozen(const thread_record& record);

}  // namespace kerntop
