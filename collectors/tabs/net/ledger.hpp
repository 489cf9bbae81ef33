#pragma once

#include <vector>

#include "base/flat_map.hpp"
#include "collectors/sockets/endpoint.hpp"

namespace kerntop {

// One process's connections with one endpoint, over an interval.
struct Traffic {
  uint64_t process = 0;
  Endpoint endpoint;
  uint64_t peer = 0;  // the local process that serves the endpoint, or 0
  Value sent_bytes = 0;
  Value received_bytes = 0;
  Value retransmits = 0;
  Value rtt_ns = kUnknown;
  Value connections = 0;
  Value opened = 0;
  Value failed = 0;
  Value backlog = 0;
  Value unanswered_ns = 0;
};

// Turns each connection's running totals, from walks and from its end, into intervals.
class NetLedger {
 public:
  // A walk found the socket open in that process. One that is shared goes to a process that is watched.
  void saw(uint64_t process, bool is_watched, const Socket& socket);
  // It was shut down or has ended. The process is 0 if none was at hand.
  void closing(uint64_t process, const Socket& socket, bool ended, bool is_orphan);
  // That process has closed a connection that ended without one.
  void claim(uint64_t process, uint64_t id);
  // Ends the interval, which must have had one whole walk. `coverage` is the part of it in which ends were
  // heard.
  std::vector<Traffic> take(int64_t now_ns, double coverage = 1);

 private:
  struct Totals {
    Value sent_bytes = 0;
    Value received_bytes = 0;
    uint32_t retransmits = 0;
    bool opened = false;
  };

  struct Connection {
    uint64_t process = 0;
    uint64_t pair = 0;
    SocketAddress remote;
    uint16_t local_port = 0;
    bool accepted = false;
    bool end_is_guessed = true;
    bool is_inside = false;  // both ends are in one namespace
    bool is_open = false;    // in this interval's walk
    bool is_watched = false;
    bool was_walked = false;
    bool has_ended = false;
    uint32_t netns = 0;
    Totals latest;
    Totals counted;
    Value rtt_ns = 0;
    Value unanswered_ns = 0;
    int64_t missed_since_ns = 0;
  };

  struct Row {
    Traffic traffic;
    Traffic unwalked;  // of the connections that only their ends told of
    // Of one of its connections, by which its peer is found.
    uint64_t pair = 0;
    uint32_t netns = 0;
    bool is_inside = false;
  };

  struct Server {
    uint64_t process = 0;
    uint64_t port = 0;  // as port_key() gives it
  };

  Connection& update(const Socket& socket);
  Row& row(uint64_t process, const Endpoint& endpoint);
  void count(Connection& connection);
  void add_listener(uint64_t process, const Socket& socket);
  [[nodiscard]] uint64_t peer_of(const Row& client) const;

  FlatMap<Connection> connections_;  // by id
  // These are for one interval.
  FlatMap<Row> rows_;
  FlatMap<Server> servers_;      // by the key of the pair
  FlatMap<uint64_t> listeners_;  // the first process on each port
  FlatMap<bool> queues_;         // the listeners whose backlog is counted, by id
  FlatMap<uint64_t> peers_;      // of the interval before, by endpoint
};

}  // namespace kerntop
