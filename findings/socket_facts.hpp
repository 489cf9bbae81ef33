#pragma once

#include "findings/inquiry.hpp"
#include "model/socket_troubles.hpp"

namespace kerntop {

// The sockets of one process that have one trouble with one endpoint, as the tab `sockets` has them.
struct SocketFact {
  SocketTrouble trouble = SocketTrouble::connect;
  LabelPtr process;
  LabelPtr socket;
  LabelPtr endpoint;
  LabelPtr peer;
  Value connections = 0;
  Value age_ns = 0;
  Value queued_bytes = 0;
  Value watched_ns = 0;
  Value lost_ns = 0;
  Value retransmits = 0;
  Value segments = 0;
  Value dropped = 0;
  Value backlog = 0;
  Value max_backlog = 0;
  Value sockets = 0;

  [[nodiscard]] bool is_of_listener() const {
    return trouble == SocketTrouble::unaccepted || trouble == SocketTrouble::slow_accept;
  }
  // Whether its process is the listener itself, and not a client.
  [[nodiscard]] bool listens() const { return socket->flag("listens"); }
  [[nodiscard]] bool accepted() const { return socket->flag("accepted"); }
  [[nodiscard]] bool has_peer() const { return is_named(*peer); }
  // The share of its time that each connection loses, from 0 to 1.
  [[nodiscard]] double lost_share() const;
};

// The facts of each cause that the filter admits. The one to tell comes first.
std::vector<std::vector<SocketFact>> socket_troubles_in(const Inquiry& inquiry);
// Without a full stop.
std::string tell_socket_trouble(const Inquiry& inquiry, std::span<const SocketFact> facts);

}  // namespace kerntop
