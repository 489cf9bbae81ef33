#pragma once

#include "collectors/waits/chain.hpp"
#include "collectors/waits/flow_watch.hpp"
#include "collectors/waits/thread_tracker.hpp"
#include "collectors/waits/wait_graph.hpp"
#include "collectors/waits/wait_probe.hpp"

namespace kerntop {

// One tick's work: from the threads that wait, to their holders, and on to whatever those wait for.
class ChainFinder {
 public:
  struct Tools {
    TaskTable& table;
    KernelNames& labels;
    KernelMemory& memory;
    Lookups& lookups;
    ThreadTracker& tracker;
    FlowWatch& flows;
  };

  ChainFinder(const Tools& tools, int64_t tick_ns) : tools_(tools), tick_ns_(tick_ns) {}

  void find(const std::vector<uint64_t>& waiting, Waits& into);

 private:
  // A task that may be a holder.
  struct Suspect {
    uint64_t key = 0;
    uint64_t task = 0;
    std::vector<uint64_t> threads;  // the keys of all in its process, if it stands for that
  };
  // What the look at one object found.
  struct Sighting {
    Holding holding;
    bool settled = true;
    uint64_t tripwire_value = 0;
    std::vector<const Suspect*> suspects;
  };
  struct Node {
    TrackedThread* thread = nullptr;
    Sighting* sighting = nullptr;
    int64_t since_ns = 0;
    bool is_stall = false;
    bool has_woken = false;
  };

  // These take each wait one step further, and return the threads that are met on the way.
  std::vector<uint64_t> follow(const std::vector<uint64_t>& keys);
  void look_at(const std::vector<uint64_t>& keys);
  std::vector<uint64_t> meet_suspects(const std::vector<uint64_t>& keys);
  const Suspect* suspect_at(uint64_t task, bool as_process);

  void judge(uint64_t key, Node& node);
  void join_to_holder(uint64_t key, const Node& node);
  const Node* stall_of(uint64_t key);
  // The thread of a suspect through which the chain goes on, or 0.
  uint64_t stuck_thread(const Suspect& suspect, const Node& waiter);
  bool is_halted(const Suspect& suspect);
  std::shared_ptr<const ChainLink> link(uint64_t vertex);
  void list(uint64_t key, const Node& node, Waits& into);

  Tools tools_;
  int64_t tick_ns_;
  std::map<uint64_t, Node> nodes_;
  std::unordered_map<uint64_t, Sighting> sightings_;
  std::unordered_map<uint64_t, Suspect> suspects_;
  FlatMap<std::vector<const Node*>> stuck_threads_;  // of each suspected process, oldest first
  WaitGraph graph_;
  // A vertex is a thread's key or, for a process that ends a chain, one of these.
  FlatMap<uint64_t> first_threads_;
  FlatMap<std::shared_ptr<const ChainLink>> links_;
};

}  // namespace kerntop
