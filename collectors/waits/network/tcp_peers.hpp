#pragma once

#include "collectors/waits/lookups.hpp"
#include "collectors/waits/network/tcp_state.hpp"

// Who on this machine is at the other end of a TCP connection, in any network namespace. With `on_spec`, the
// wait may well be none, and so the search is not worth much.
namespace kerntop {

struct TcpPeer {
  TcpState state;
  std::vector<opener_record> openers;  // until it is accepted, those of its listener
  bool is_accepted = true;
};

struct FullListener {
  uint16_t port = 0;
  std::vector<opener_record> openers;
  bool certain = false;
};

// With `afresh`, an earlier tick's search will not do.
std::optional<TcpPeer> find_tcp_peer(const TcpState& own, Lookups& lookups, bool on_spec, bool afresh);
// The listener that drops a client's packets because its queue is full.
std::optional<FullListener> find_full_listener(const TcpState& client, Lookups& lookups);
// The latest time at which a client's endpoint answered on some connection that has had many answers, or 0.
int64_t last_answer_from_endpoint(const TcpState& client, Lookups& lookups);

}  // namespace kerntop
