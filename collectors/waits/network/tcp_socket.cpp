// What a thread that waits on a TCP socket is owed, and by whom.
#include "base/text.hpp"
#include "collectors/sockets/socket.hpp"
#include "collectors/waits/network/socket_waits.hpp"
#include "collectors/waits/network/tcp_peers.hpp"

namespace kerntop {
namespace {

// Nothing is owed now, but that can change without a word from the waiter's side.
Holding nothing_yet() { return {.owed = false, .in_doubt = true}; }

Holding owed_by_endpoint(const TcpState& own) {
  return {.certain = true, .culprit = {Culprit::Kind::network, own.remote.text()}};
}

WaitIdentity connection_as(const TcpState& own, const WaitKind& kind, std::string phrase) {
  // A state is named, since by default ss leaves some out.
  return {&kind, tcp_name(own.remote), std::move(phrase),
          ss_beside_waiter("-tinop state all dst " + shell_word(own.remote.text()))};
}

WaitIdentity listener_as(const TcpState& own, const WaitKind& kind, std::string_view queue, uint16_t port) {
  return {&kind, tcp_name(own.remote), fmt::format("on the {} of {}", queue, tcp_name(own.remote)),
          ss_beside_holder(fmt::format("-ltnp sport = :{}", port))};
}

// A shipper of logs always has the last word, and asks for nothing.
bool only_writes(const TcpState& own) {
  constexpr uint32_t kSegmentsForEachAnswer = 8;
  return own.segments_sent / kSegmentsForEachAnswer > own.segments_received;
}

// The reader of a stream, such as ssh or a queue's consumer, has the last word when it confirms what has
// come.
bool only_confirms(const TcpState& own) {
  constexpr int64_t kAtOnceNs = 20 * kMillisecond;
  constexpr uint64_t kBytesReadForEachSent = 4;
  return own.spoke_ns - own.heard_ns < kAtOnceNs &&
         own.bytes_received / kBytesReadForEachSent > own.bytes_sent;
}

// What a server says unasked at the start: a greeting that has yet to come, or TLS 1.3's session tickets,
// which cross the first request.
bool may_await_first_answer(const TcpState& own, SocketUse use) {
  constexpr uint32_t kSegmentsOfHandshake = 4;
  if (!own.is_client) return false;
  return own.segments_received == 0 ||
         (use == SocketUse::reads && own.segments_sent >= 2 && own.segments_received <= kSegmentsOfHandshake);
}

class TcpLook {
 public:
  TcpLook(const KernelObject& sock, SocketUse use) : sock_(sock), use_(use) {}

  Holding operator()(Lookups& lookups) {
    const TcpState own(sock_);
    if (!own.is_connected && !own.is_connecting) return nothing_yet();
    if (use_ == SocketUse::awaits_client) return client_of(own, lookups);
    // One client that has gone does not hold up a server's event loop.
    if (use_ == SocketUse::watches && !own.is_client) return nothing_yet();
    switch (own.obstacle) {
      case TcpState::Obstacle::no_reply_to_connect:
        return silence(own, lookups);
      case TcpState::Obstacle::no_acknowledgement:
        return peer_overflows(own, lookups) ? closed_window(own, lookups) : silence(own, lookups);
      case TcpState::Obstacle::closed_window:
        return closed_window(own, lookups);
      case TcpState::Obstacle::none:
        break;
    }
    if (use_ == SocketUse::writes || own.written != own.acknowledged) return nothing_yet();
    return reply(own, lookups);
  }

 private:
  std::optional<TcpPeer> peer_of(const TcpState& own, Lookups& lookups, bool on_spec) {
    std::optional<TcpPeer> peer = find_tcp_peer(own, lookups, on_spec, false);
    // It may have been accepted, or handed to another process, since it was last searched for.
    const bool must_be_here = own.remote.is_loopback() || own.remote.host == own.local.host || was_found_;
    if (!peer && must_be_here) peer = find_tcp_peer(own, lookups, on_spec, true);
    was_found_ = was_found_ || peer.has_value();
    peer_is_elsewhere_ = !peer && !must_be_here;
    return peer;
  }

  bool peer_overflows(const TcpState& own, Lookups& lookups) {
    const std::optional<TcpPeer> peer = peer_of(own, lookups, true);
    return peer && peer->state.unread_bytes >= kBytesToOverflow;
  }

  // Nothing comes back: the network loses the packets, or a full listener drops them.
  static Holding silence(const TcpState& own, Lookups& lookups) {
    const uint64_t unanswered = lookups.unanswered();
    // A listener that has no room drops the end of a handshake too, which the client thinks is complete.
    const bool is_new = own.is_connecting || (own.is_client && own.acknowledged == own.first_sent + 1);
    const std::optional<FullListener> listener = is_new ? find_full_listener(own, lookups) : std::nullopt;
    Holding holding = listener ? held_by(listener->openers) : owed_by_endpoint(own);
    holding.since_ns = own.last_moved_ns;
    if (listener) {
      holding.certain = holding.certain && listener->certain;
      holding.is_request = true;
      holding.identity = listener_as(own, waits::connect, "full accept queue", listener->port);
      return holding;
    }
    holding.certain = lookups.unanswered() == unanswered;
    holding.identity =
        own.is_connecting
            ? connection_as(own, waits::connect,
                            fmt::format("to connect to {}, which does not reply", own.remote.text()))
            : connection_as(
                  own, waits::resending,
                  fmt::format("on {}, which acknowledges none of the bytes that are sent again and again",
                              tcp_name(own.remote)));
    return holding;
  }

  Holding closed_window(const TcpState& own, Lookups& lookups) {
    // A slow reader pauses between reads.
    constexpr int64_t kReaderPatienceNs = 3 * kSecond;
    // A reader elsewhere shows only when it has emptied much of its buffer, and a server's clients may crawl.
    constexpr int64_t kRemoteServerPatienceNs = 10 * kSecond;
    constexpr int64_t kRemoteClientPatienceNs = 30 * kSecond;
    if (use_ == SocketUse::reads && !own.is_client) return nothing_yet();
    const uint64_t unanswered = lookups.unanswered();
    const std::optional<TcpPeer> peer = peer_of(own, lookups, false);
    Holding holding = peer ? held_by(peer->openers) : owed_by_endpoint(own);
    const std::string phrase = "on the closed window of " + tcp_name(own.remote);
    holding.identity =
        connection_as(own, waits::full_socket, peer ? phrase : phrase + ", whose program does not read");
    holding.since_ns = std::max(own.last_moved_ns, peer ? peer->state.last_read_ns : 0);
    const int64_t still_ns = lookups.tick_ns() - holding.since_ns;
    if (!peer) {
      holding.certain = peer_is_elsewhere_ && lookups.unanswered() == unanswered;
      return still_ns < (own.is_client ? kRemoteServerPatienceNs : kRemoteClientPatienceNs) ? nothing_yet()
                                                                                            : holding;
    }
    holding.flow = WaitFlow::awaits_room;
    holding.progress = peer->state.read;
    holding.patience_ns = kReaderPatienceNs;
    // A download goes at its client's pace, and one that is limited reads megabytes and then sleeps for long.
    holding.only_if_holder_is_stuck = !own.is_client && peer->state.read != peer->state.first_received;
    return holding;
  }

  // All that was sent has arrived.
  Holding reply(const TcpState& own, Lookups& lookups) {
    if (!own.spoke_last && !may_await_first_answer(own, use_)) return {.owed = false};
    const std::optional<TcpPeer> peer = peer_of(own, lookups, true);
    if (peer && (!peer->is_accepted || peer->state.unread_bytes != 0)) return unread(own, *peer);
    if (!own.is_client || (use_ == SocketUse::watches && only_writes(own))) return {.owed = false};
    // Without a sure request, only a peer that is stopped or stuck owes anything.
    if (!own.spoke_last && !peer) return {.owed = false};
    if (!peer && !peer_is_elsewhere_) return nothing_yet();

    Holding holding = peer ? held_by(peer->openers) : owed_by_endpoint(own);
    holding.identity =
        connection_as(own, waits::answer, "for an answer from" + (peer ? "" : " " + own.remote.text()));
    holding.identity->is_open_ended = static_cast<bool>(peer);
    holding.only_if_holder_is_stuck = true;
    if (!own.spoke_last) return holding;
    holding.is_request = true;
    holding.since_ns = own.spoke_ns;
    if (use_ == SocketUse::watches && only_confirms(own)) return holding;
    holding.endpoint =
        mix(hash_text(own.remote.text()), own.remote.is_loopback() ? own.network_namespace : 0);
    holding.endpoint_answered_ns = last_answer_from_endpoint(own, lookups);
    return holding;
  }

  [[nodiscard]] Holding unread(const TcpState& own, const TcpPeer& peer) const {
    // An event loop that has sent something need not be waiting for an answer to it.
    constexpr int64_t kWatcherPatienceNs = 3 * kSecond;
    Holding holding = held_by(peer.openers);
    holding.identity = peer.is_accepted
                           ? connection_as(own, waits::unread_request, "on " + tcp_name(own.remote))
                           : listener_as(own, waits::unread_request, "accept queue", peer.state.local.port);
    holding.since_ns = own.spoke_ns;
    holding.is_request = own.is_client;
    holding.flow = WaitFlow::awaits_reply;
    holding.progress = peer.state.read;
    if (!peer.is_accepted) return holding;
    // What a server has sent may never be read, as a TLS client that only writes never reads its tickets.
    holding.only_if_holder_is_stuck =
        !own.is_client || !own.spoke_last || (use_ == SocketUse::watches && only_writes(own));
    if (use_ == SocketUse::watches) holding.patience_ns = kWatcherPatienceNs;
    return holding;
  }

  Holding client_of(const TcpState& own, Lookups& lookups) {
    const std::optional<TcpPeer> peer = peer_of(own, lookups, false);
    Holding holding = peer ? held_by(peer->openers) : Holding();
    holding.identity =
        connection_as(own, waits::answer, "for its client" + (peer ? "" : " at " + own.remote.text()));
    holding.identity->is_open_ended = static_cast<bool>(peer);
    return holding;
  }

  KernelObject sock_;
  SocketUse use_;
  bool was_found_ = false;
  bool peer_is_elsewhere_ = false;
};

}  // namespace

Wait wait_on_tcp_socket(const KernelObject& tcp_sock, uint64_t inode, SocketUse use) {
  Wait wait = socket_wait_on(tcp_sock, inode, use);
  wait.tripwire = tcp_sock.member("tcp_sock.write_seq").address();
  wait.look = TcpLook(tcp_sock, use);
  return wait;
}

}  // namespace kerntop
