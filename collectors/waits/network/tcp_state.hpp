#pragma once

#include "base/units.hpp"
#include "collectors/sockets/socket_names.hpp"
#include "collectors/waits/kernel_memory.hpp"

namespace kerntop {

constexpr uint64_t kMultipathTcp = 262;
constexpr uint16_t kNameServerPort = 53;

// One end of a TCP connection, read in one go. Times are on the monotonic clock, and 0 where there is none.
struct TcpState {
  // What keeps the bytes that it has been given from moving.
  enum class Obstacle : uint8_t { none, no_reply_to_connect, no_acknowledgement, closed_window };

  explicit TcpState(const KernelObject& tcp_sock);

  // Sequence numbers prove it, whatever NAT has made of addresses and ports.
  [[nodiscard]] bool is_other_end_of(const TcpState& other) const;

  KernelObject sock;
  bool is_connecting = false;
  bool is_connected = false;
  bool is_client = false;  // it was not accepted
  SocketAddress local;
  SocketAddress remote;
  uint64_t network_namespace = 0;

  // Sequence numbers.
  uint32_t acknowledged = 0;
  uint32_t sent = 0;
  uint32_t written = 0;
  uint32_t received = 0;
  uint32_t read = 0;
  uint32_t first_sent = 0;  // a client's is that of its SYN, and so one less than its peer's `first_received`
  uint32_t first_received = 0;

  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  uint32_t unread_bytes = 0;
  uint32_t segments_sent = 0;  // these two count only segments with data
  uint32_t segments_received = 0;
  bool spoke_last = false;
  Obstacle obstacle = Obstacle::none;
  int64_t spoke_ns = 0;       // when it sent the latest bytes that have arrived
  int64_t heard_ns = 0;       // when data last came
  int64_t last_moved_ns = 0;  // when bytes last arrived at its peer, or the first that have not were sent
  int64_t last_read_ns = 0;   // by its program; only kept up during a bulk transfer
};

// The sock that does a socket's TCP, or null. That of an MPTCP socket is its first subflow.
KernelObject tcp_sock_in(const KernelObject& sock);
// These serve UDP too.
SocketAddress local_address(const KernelObject& sock);
SocketAddress remote_address(const KernelObject& sock);

}  // namespace kerntop
