#pragma once

#include "collectors/waits/blockers.hpp"
#include "collectors/waits/chain.hpp"
#include "collectors/waits/wait_graph.hpp"
#include "collectors/waits/wait_probe.hpp"

namespace kerntop {

// One tick's work. WaitSurvey reads who may wait for whom, WaitJudge picks out the stalls, Blockers gives
// each its next step, and this strings the steps into chains.
class ChainFinder {
 public:
  using Tools = ChainTools;

  ChainFinder(const Tools& tools, int64_t tick_ns) : tools_(tools), tick_ns_(tick_ns), blockers_(tick_ns) {}

  void find(const std::vector<uint64_t>& waiting, Waits& into);

 private:
  // A vertex of the graph: a stall, or a holder that ends a chain.
  struct Member {
    uint64_t key = 0;  // its thread's
    const Waiter* stall = nullptr;
    bool is_process = false;
    bool is_busy = false;
    // What the mechanisms call it, and say of it.
    std::string name;
    std::string remark;
    std::shared_ptr<const ChainLink> link;
  };

  void add_step(const Waiter& waiter);
  std::shared_ptr<const ChainLink> link_of(uint64_t vertex);
  void describe_members(const std::deque<Waiter>& waiters);
  // The stalls of watched threads that are to be listed.
  std::vector<const Waiter*> choose_listed(const std::deque<Waiter>& waiters);
  void list(const Waiter& waiter, Waits& into);

  Tools tools_;
  int64_t tick_ns_;
  Blockers blockers_;
  WaitGraph graph_;
  FlatMap<Member> members_;
};

}  // namespace kerntop
