#pragma once

#include <map>
#include <set>

#include "collectors/userspace/helper/helpers.hpp"
#include "collectors/userspace/helper/memory_job.hpp"

namespace kerntop {

// Sends memory jobs, and keeps track of the processes that do not answer, so that each has at most one
// reader and is waited for only once. For one thread at a time.
class MemoryReads {
 public:
  explicit MemoryReads(Helpers& helpers) : helpers_(helpers) {}

  // The answers to earlier asks that came too late for them. Call it before each ask().
  std::vector<MemoryAnswer> take_late();
  // Whether an ask about it would be sent now.
  [[nodiscard]] bool may_ask(int32_t pid) const;
  // One ask for each process. Returns the answers that come within `patience_ns`.
  std::vector<MemoryAnswer> ask(std::vector<MemoryAsk> asks, int64_t patience_ns);

 private:
  struct Batch {
    Helpers::Ticket ticket;
    std::set<int32_t> unanswered;
  };

  [[nodiscard]] bool is_awaited(const Batch& batch) const;
  void receive(Batch& batch, int64_t deadline_ns, std::vector<MemoryAnswer>& answers);

  Helpers& helpers_;
  std::list<Batch> batches_;
  std::map<int32_t, int64_t> silent_;  // processes that gave no answer, and when to try them again
};

}  // namespace kerntop
