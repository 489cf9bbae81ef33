#pragma once

#include "collectors/machine/kernel_holders.hpp"
#include "collectors/resources/spaces.hpp"

namespace kerntop {

// What one holder has of one part of the machine's memory.
struct MemoryShare {
  size_t part = 0;  // of MemoryParts
  Task task;        // as far as it has one
  LabelPtr holder;  // null if the part has no holders to tell
  Value bytes = 0;
};

// Keeps the largest of one part's shares, and makes them add up to `bytes`, with one for [other] if need be.
// Holders that share pages can claim more than there is, and are then scaled down.
std::vector<MemoryShare> fit_shares(size_t part, Value bytes, std::vector<MemoryShare> shares);

// Finds where all of the machine's memory is, without any hook. Some of what it reads can block.
class MemoryMap {
 public:
  explicit MemoryMap(Kernel& kernel);

  std::vector<MemoryShare> survey(int64_t deadline_ns);

 private:
  using Shares = std::vector<MemoryShare>;

  void add_of_process(Shares& shares, size_t part, uint64_t process, Value bytes) const;
  void add_processes(Shares& shares, const Census& census, const OpenFiles& open) const;
  void add_files(Shares& shares, const Census& census, const OpenFiles& open) const;
  void read_costly_figures(const Census& census);

  Kernel& kernel_;
  TaskTable& table_;
  ResourcePrograms& programs_;
  DescriptorWalks& walks_;
  Spaces spaces_;

  int64_t next_costly_ns_ = 0;
  std::vector<NamedBytes> caches_;
  std::vector<NamedBytes> vmalloc_;
  std::vector<std::pair<Task, Value>> cached_by_cgroup_;
};

}  // namespace kerntop
