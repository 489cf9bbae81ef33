#pragma once

#include "collectors/sockets/socket.hpp"
#include "model/label.hpp"

namespace kerntop {

// What a process's connections are gathered by: the address that it connected to, or the port that it
// accepted on.
struct Endpoint {
  static Endpoint of(const Socket& socket);
  static Endpoint accepted_on(uint16_t port) { return {.address = {.port = port}, .inbound = true}; }
  static Endpoint connected_to(const SocketAddress& remote, uint32_t from_netns) {
    return {.address = remote, .netns = remote.is_loopback() ? from_netns : 0};
  }

  [[nodiscard]] uint64_t key() const;
  // Such as 10.0.0.7:5432, :8080 or unix:/run/app.sock.
  [[nodiscard]] std::string text() const;
  // With the process that serves it, if that is on this machine. The key is the same either way.
  [[nodiscard]] LabelPtr label(const LabelPtr& peer = nullptr) const;

  SocketAddress address;
  bool inbound = false;
  uint32_t netns = 0;     // only where the address means something else in each namespace
  std::string unix_text;  // empty for TCP
};

}  // namespace kerntop
