#pragma once

#include <vector>

#include "base/flat_map.hpp"
#include "bpf/waits/stuck.h"

namespace kerntop {

// The threads that keep asking for a file lock, out of those that the hooks have seen refused.
class Refusals {
 public:
  // Reads the hooks' table, and returns those threads' keys.
  std::vector<uint64_t> refresh(int table_fd, int64_t now_ns);
  // Null unless the thread is one of them.
  [[nodiscard]] const refusal* of(uint64_t key) const { return repeated_.find(key); }
  // Makes the record of such a thread tell of its whole wait, and not of its latest pause.
  void amend(thread_record& record) const;

 private:
  FlatMap<refusal> repeated_;
};

}  // namespace kerntop
