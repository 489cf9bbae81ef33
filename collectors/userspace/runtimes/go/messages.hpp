#pragma once

#include "collectors/userspace/symbols/name_messages.hpp"

// What the reader of goroutines is asked, and what it answers.
namespace kerntop {

struct GoRequest {
  int32_t pid = 0;
  int64_t now_ns = 0;  // by the process's own monotonic clock
};

enum class GoWait : uint8_t {
  running,
  system_call,
  mutex,
  write_lock,
  read_lock,
  wait_group,
  condition,
  receive,
  send,
  select,
  network,
  sleep,
  other
};

// Goroutines that wait for the same thing, by the same stack.
struct GoroutineGroup {
  GoWait wait = GoWait::other;
  uint64_t lock = 0;  // the address of the sync.Mutex or sync.RWMutex
  UserFrames frames;  // from the function that waits, without the runtime's own
  int64_t count = 0;
  // Of the one that has waited longest, as far as that is known.
  uint64_t id = 0;
  int64_t age_ns = 0;  // at least
  uint64_t mark = 0;   // changes when it has run

  [[nodiscard]] bool waits_for_lock() const { return wait >= GoWait::mutex && wait <= GoWait::read_lock; }
};

struct Goroutines {
  static constexpr size_t kMostGroups = 256;

  std::string version;                 // empty if it is no Go program
  std::string trouble;                 // why it has not been read, or only in part
  std::vector<GoroutineGroup> groups;  // those behind locks first, and then the largest
};

// Such as "channel receive".
const char* go_wait_words(GoWait wait);

std::string encode_go_request(const GoRequest& request);
GoRequest decode_go_request(std::string_view bytes);
std::string encode_goroutines(const Goroutines& goroutines);
// Throws Failure at whatever is beyond the limits.
Goroutines decode_goroutines(std::string_view bytes);

}  // namespace kerntop
