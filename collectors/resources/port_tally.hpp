#pragma once

#include <map>
#include <set>
#include <string>

#include "base/units.hpp"

namespace kerntop {

// Counts the local ports that one network namespace's sockets use, from the lines of /proc/net/tcp and its
// like. A port serves one connection to each destination, so it is for a destination that they run out.
class PortTally {
 public:
  struct Use {
    Value ports = 0;
    Value waiting = 0;        // of them, in TIME_WAIT
    std::string destination;  // empty for sockets that are only bound
  };

  PortTally(uint32_t first, uint32_t last) : first_(first), last_(last) {}

  void add(std::string_view line);
  // The destination that has the most.
  [[nodiscard]] Use busiest() const;
  [[nodiscard]] Value distinct_ports() const { return static_cast<Value>(ports_.size()); }

 private:
  uint32_t first_;
  uint32_t last_;
  std::map<std::string, Use> by_ends_;  // the local address, and the remote one with its port
  std::set<uint32_t> ports_;
};

}  // namespace kerntop
