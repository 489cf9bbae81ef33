#pragma once

#include <map>

#include "collectors/resources/round.hpp"

namespace kerntop {

// Memory that can run out: the machine's, or a cgroup's under memory.max.
struct Pool {
  uint64_t key = 0;    // 0 for the machine
  std::string cgroup;  // empty for the machine
  Value limit = 0;
  Value held = 0;  // what cannot be dropped
  // That, by the forms of held_as. Empty if it was not read, and `held` is then a guess.
  std::map<std::string_view, Value> forms;
  int64_t time_ns = 0;
  Value swap_left = 0;

  [[nodiscard]] Value room() const { return std::max<Value>(limit - held, 0) + swap_left; }
};

// Memory in one form that one process, or else one tmpfs, holds.
struct MemoryHolding {
  uint64_t key = 0;
  std::string_view form;
  Value bytes = 0;
  int64_t time_ns = 0;
  const census_process* process = nullptr;
  std::string place;  // of a tmpfs

  [[nodiscard]] bool is_in(const Pool& pool) const {
    return pool.key == 0 || (process != nullptr && process->memory.cgroup == pool.key);
  }
};

// All that are more than a trifle.
std::vector<MemoryHolding> find_holdings(const Round& round);
Pool read_machine_pool(Kernel& kernel, const std::string& meminfo);
// Reads its statistics. It stays as it is if they cannot be read.
void read_cgroup_pool(Kernel& kernel, Pool& pool);

}  // namespace kerntop
