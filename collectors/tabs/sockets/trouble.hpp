#pragma once

#include <optional>
#include <utility>

#include "collectors/sockets/socket.hpp"
#include "model/socket_troubles.hpp"

namespace kerntop {

// A little under a second, so that two looks at the usual interval are that far apart.
constexpr int64_t kTwoLooksNs = 900 * kMillisecond;
// How long a loss counts towards "keeps losing".
constexpr int64_t kLossMemoryNs = 10 * kSecond;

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
};

struct Trouble {
  Symptom symptom;
  HeldSocket own;
  std::optional<HeldSocket> peer;  // the other end, or the listener that a client waits for
  bool is_second_hand = false;     // the symptom is the peer's
};

}  // namespace kerntop
