#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>

#include "base/units.hpp"

namespace kerntop {

// The kernel counts timeouts, retransmissions and closed windows for each network namespace. That tells for
// little when it is worth looking for them.
class TcpAlarms {
 public:
  // The sum of those counts in the text of /proc/net/netstat.
  static Value count_in(std::string_view netstat);

  // Whether any has grown since the last call, in kerntop's namespace or in the first few of these
  // processes'.
  bool have_gone_off(std::span<const int32_t> pids);

 private:
  std::map<uint32_t, Value> counts_;  // by namespace
};

// The inode of a process's network namespace, given its pid or "self". 0 if it cannot be told.
uint32_t netns_of(std::string_view process);

}  // namespace kerntop
