#pragma once

#include <deque>
#include <map>
#include <vector>

#include "collectors/tabs/sockets/connection_watch.hpp"

namespace kerntop {

// Clients that connect anew for each request, or soon give up, never have one socket in trouble for long.
// This adds up what their connections to each endpoint have lost.
class Setbacks {
 public:
  // The connection has closed, or has at last been established.
  void add(uint64_t process, const ConnectionWatch& watch, bool closed, int64_t now_ns);
  void report(int64_t now_ns, std::vector<Trouble>& troubles);

 private:
  struct Setback {
    int64_t time_ns = 0;
    HeldSocket held;
    Value lost_ns = 0;
    bool gave_up = false;
  };

  std::map<uint64_t, std::deque<Setback>> by_endpoint_;  // oldest first
};

}  // namespace kerntop
