#include "collectors/sockets/socket_names.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

namespace kerntop {
namespace {

constexpr std::array<uint8_t, 12> kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

}  // namespace

SocketAddress SocketAddress::of(std::string_view host_bytes, uint16_t port) {
  SocketAddress address{.port = port};
  auto* start = address.host.data();
  if (host_bytes.size() == sizeof(in_addr)) start = std::ranges::copy(kIpv4Prefix, start).out;
  std::ranges::copy(host_bytes.substr(0, address.host.size()), start);
  return address;
}

bool SocketAddress::is_ipv4() const {
  return std::equal(kIpv4Prefix.begin(), kIpv4Prefix.end(), host.begin());
}

bool SocketAddress::is_loopback() const {
  constexpr std::array<uint8_t, 16> kIpv6Loopback{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  return is_ipv4() ? host[kIpv4Prefix.size()] == IN_LOOPBACKNET : host == kIpv6Loopback;
}

bool SocketAddress::is_any() const {
  const size_t start = is_ipv4() ? kIpv4Prefix.size() : 0;
  return std::all_of(host.begin() + start, host.end(), [](uint8_t byte) { return byte == 0; });
}

std::string SocketAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> letters{};
  if (is_ipv4())
    return fmt::format("{}:{}", inet_ntop(AF_INET, &host[kIpv4Prefix.size()], letters.data(), letters.size()),
                       port);
  return fmt::format("[{}]:{}", inet_ntop(AF_INET6, host.data(), letters.data(), letters.size()), port);
}

std::string tcp_name(const SocketAddress& address) { return "tcp:" + address.text(); }

std::string udp_name(const SocketAddress& address) { return "udp:" + address.text(); }

std::string unix_name(std::string_view path_bytes, uint64_t inode) {
  if (path_bytes.empty()) return fmt::format("unix:[{}]", inode);
  const bool is_abstract = path_bytes[0] == '\0';
  if (is_abstract) path_bytes.remove_prefix(1);
  return fmt::format("unix:{}{}", is_abstract ? "@" : "", path_bytes.substr(0, path_bytes.find('\0')));
}

}  // namespace kerntop
