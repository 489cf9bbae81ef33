#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// The one place that names sockets, so that every tab and finding names them alike.
namespace kerntop {

// One end of a TCP or UDP socket.
struct SocketAddress {
  std::array<uint8_t, 16> host{};  // an IPv4 address is kept as ::ffff:A.B.C.D
  uint16_t port = 0;               // in host order

  // From the 4 bytes of an in_addr, or else the 16 of an in6_addr. Missing bytes are 0.
  static SocketAddress of(std::string_view host_bytes, uint16_t port);

  [[nodiscard]] bool is_ipv4() const;
  [[nodiscard]] bool is_loopback() const;
  // Whether it stands for all of the machine's addresses.
  [[nodiscard]] bool is_any() const;
  // Such as 10.0.0.7:5432 or [fd00::7]:5432.
  [[nodiscard]] std::string text() const;

  bool operator==(const SocketAddress&) const = default;
};

// Such as tcp:10.0.0.7:5432.
std::string tcp_name(const SocketAddress& address);
std::string udp_name(const SocketAddress& address);
// From the bytes of sun_path: unix:/run/app.sock, or unix:@name if it is abstract. Without any, unix:[INODE].
std::string unix_name(std::string_view path_bytes, uint64_t inode);

}  // namespace kerntop
