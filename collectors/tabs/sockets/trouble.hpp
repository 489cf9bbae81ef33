#pragma once

#include <optional>
#include <utility>

#include "collectors/sockets/socket.hpp"
#include "model/socket_troubles.hpp"

namespace kerntop {

// A little under a second, so that two looks at the usual interval are that far apart.
constexpr int64_t kTwoLooksNs = 900 * kMillisecond;
// Losses are timed only if looks are this close, since the kernel does not count the time that they cost.
constexpr int64_t kCloseLookNs = 100 * kMillisecond;
// How long a loss counts towards "keeps losing".
constexpr int64_t kLossMemoryNs = 10 * kSecond;

// A full link drops packets too, but stays busy meanwhile, and its queue shows in the round trip.
constexpr bool shows_a_queue(Value rtt_ns, Value least_rtt_ns) { return 2 * rtt_ns > 3 * least_rtt_ns; }

struct HeldSocket {
  uint64_t process = 0;  // its key
  Socket socket;
};

// What is wrong with one socket, and the figures that show it.
struct Symptom {
  SocketTrouble kind = SocketTrouble::connect;
  Value age_ns = 0;
  Value connections = 1;
  // These four are over `watched_ns`.
  Value lost_ns = 0;
  Value retransmits = 0;
  Value segments = 0;
  Value dropped = 0;
  Value watched_ns = 0;

  [[nodiscard]] bool loses_much_time() const {
    constexpr Value kLostTimePercent = 10;
    return watched_ns >= kTwoLooksNs && lost_ns * 100 >= watched_ns * kLostTimePercent;
  }
};

struct Trouble {
  Symptom symptom;
  HeldSocket own;
  std::optional<HeldSocket> peer;  // the other end, or the listener that a client waits for
  bool is_second_hand = false;     // the symptom is the peer's
};

}  // namespace kerntop
