#pragma once

#include "collectors/sockets/socket.hpp"

// Sockets that are made by hand.
namespace kerntop::made_up {

inline SocketAddress address(char last, uint16_t port) {
  return SocketAddress::of(std::string{10, 0, 0, last}, port);
}

// From 10.0.0.1 to port 80 of 10.0.0.2.
inline Socket client_socket(uint16_t port = 40000) {
  return {.kind = Socket::Kind::tcp,
          .phase = Socket::Phase::connected,
          .id = port,
          .local = address(1, port),
          .remote = address(2, 80),
          .first_sent = port,
          .first_received = 7,
          .rtt_ns = kMillisecond,
          .least_rtt_ns = kMillisecond};
}

inline Socket other_end(Socket socket) {
  std::swap(socket.local, socket.remote);
  std::swap(socket.first_sent, socket.first_received);
  socket.accepted = !socket.accepted;
  socket.id += 1'000'000;
  return socket;
}

inline Socket listener_socket(const Socket::Queue& queue = {}) {
  return {.kind = Socket::Kind::tcp,
          .phase = Socket::Phase::listening,
          .id = 80,
          .local = address(2, 80),
          .queue = queue};
}

}  // namespace kerntop::made_up
