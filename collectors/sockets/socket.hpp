#pragma once

#include "base/units.hpp"
#include "bpf/net/sockets.h"
#include "collectors/sockets/socket_names.hpp"

namespace kerntop {

// One socket at one moment.
struct Socket {
  enum class Kind : uint8_t { other, tcp, udp, unix_domain };
  enum class Phase : uint8_t { unconnected, connecting, connected, listening };
  enum class Speaker : uint8_t { nobody, self, peer };
  // What keeps the bytes that it has to send from moving.
  enum class Obstacle : uint8_t { none, no_acknowledgement, closed_window };

  // A listener's connections that are yet to be accepted.
  struct Queue {
    Value length = 0;
    Value limit = 0;
    uint32_t drops = 0;
    uint64_t head = 0;      // stands for the oldest, or is 0
    Value head_age_ns = 0;  // 0 where the kernel keeps no time

    [[nodiscard]] bool is_full() const { return length > limit; }
  };

  // `now_ns` is from the monotonic clock, and `tick_ns` is jiffy_ns().
  static Socket decode(const socket_record& record, int64_t now_ns, int64_t tick_ns);
  // Whether its figures changed as they were read, so that they do not tell which end it is.
  static bool is_torn(const socket_record& record);
  static uint64_t id_of(const socket_record& record);

  // As in chains: by its peer's address, or by its own if it has no peer.
  [[nodiscard]] std::string name() const;
  // The same for both ends of a TCP connection, whatever NAT has made of addresses and ports.
  [[nodiscard]] uint64_t pair_key() const;
  // Of a listener: whether that socket's connection is to it.
  [[nodiscard]] bool serves(const Socket& client) const;
  // How long the client's last words have gone without an answer, whichever end this is.
  [[nodiscard]] Value unanswered_ns() const;

  Kind kind = Kind::other;
  Phase phase = Phase::unconnected;
  bool accepted = false;        // for a unix socket, that the path is its own
  bool end_is_guessed = false;  // `accepted` comes from figures that were read in the middle of a send
  bool peer_closed = false;
  uint32_t netns = 0;
  uint64_t id = 0;
  uint64_t peer_id = 0;  // of a unix socket
  uint64_t inode = 0;
  SocketAddress local;
  SocketAddress remote;  // for a listener, the address that the head of its queue connected to
  std::string path;      // as in sun_path
  Queue queue;

  // Payload only, and each byte once.
  Value sent_bytes = 0;
  Value received_bytes = 0;
  Value queued_bytes = 0;  // written, and not yet acknowledged
  Value unread_bytes = 0;
  uint32_t first_sent = 0;  // sequence numbers
  uint32_t first_received = 0;
  // These count segments, and wrap around.
  uint32_t segments = 0;
  uint32_t retransmits = 0;
  uint32_t delivered = 0;
  uint32_t received_segments = 0;
  uint32_t early_segments = 0;  // that came before one that was sent earlier

  bool in_flight = false;
  bool recovering = false;  // from a loss
  bool has_gap = false;     // in what it has received, so that the bytes after it cannot be read
  Obstacle obstacle = Obstacle::none;
  Value obstacle_ns = 0;  // at least; also the age of a connect
  Value rtt_ns = 0;
  Value least_rtt_ns = 0;
  Value receiving_rtt_ns = 0;  // the others are measured only as it sends
  Speaker spoke_last = Speaker::nobody;
  Value silence_ns = 0;
};

// A socket with this many bytes unread may have used up its memory while its window is still open. It then
// drops what comes without a word, which its sender cannot tell from a loss.
constexpr Value kBytesToOverflow = 8192;

// The length of the kernel's tick.
int64_t jiffy_ns();

}  // namespace kerntop
