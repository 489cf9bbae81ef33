// A query through musl's resolver. It does not connect its socket, so the kernel does not know whom it has
// asked. The list of servers is on the thread's stack, near what it has given to poll.
#include <netinet/in.h>

#include "base/bytes.hpp"
#include "collectors/waits/network/socket_waits.hpp"
#include "collectors/waits/network/tcp_state.hpp"

namespace kerntop {
namespace {

// The list has room for three addresses of either family, and is otherwise zero.
constexpr size_t kSlotBytes = sizeof(sockaddr_in6);
constexpr size_t kSlots = 3;
// Where it is depends on the version and the compiler.
constexpr uint64_t kBytesBelow = 256;
constexpr uint64_t kBytesAbove = 640;

bool is_zero(std::string_view bytes) { return bytes.find_first_not_of('\0') == std::string_view::npos; }

std::optional<SocketAddress> name_server_in(std::string_view slot, uint64_t family) {
  const auto six = load<sockaddr_in6>(slot.data());
  if (six.sin6_family != family || six.sin6_port != htons(kNameServerPort)) return std::nullopt;
  if (family == AF_INET6 ? six.sin6_flowinfo != 0 : !is_zero(slot.substr(offsetof(sockaddr_in, sin_zero))))
    return std::nullopt;
  const SocketAddress server =
      SocketAddress::of(family == AF_INET6 ? slot.substr(offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr))
                                           : slot.substr(offsetof(sockaddr_in, sin_addr), sizeof(in_addr)),
                        kNameServerPort);
  return server.is_any() ? std::nullopt : std::optional(server);
}

// All are asked at once, so the others are as silent as the first.
std::optional<SocketAddress> first_listed_server(std::string_view stack, uint64_t family) {
  for (; stack.size() >= kSlots * kSlotBytes; stack.remove_prefix(alignof(sockaddr_in6))) {
    const std::optional<SocketAddress> first = name_server_in(stack.substr(0, kSlotBytes), family);
    const auto fits = [&](size_t index) {
      const std::string_view slot = stack.substr(index * kSlotBytes, kSlotBytes);
      return is_zero(slot) || name_server_in(slot, family);
    };
    if (first && fits(1) && fits(2)) return first;
  }
  return std::nullopt;
}

// Empty until all of it has been read.
std::string stack_around(const UserSpace::Place& middle, Lookups& lookups) {
  std::string stack;
  for (uint64_t at = 0; at < kBytesBelow + kBytesAbove; at += sizeof(UserSpace::Words)) {
    if (const auto words = lookups.words({middle.thread, middle.address - kBytesBelow + at}))
      stack.append(reinterpret_cast<const char*>(words->data()), sizeof *words);
  }
  return stack.size() == kBytesBelow + kBytesAbove ? stack : "";
}

}  // namespace

std::optional<Wait> musl_resolver_wait(Sleeper& sleeper) {
  if (!sleeper.calls({CALL_poll, CALL_ppoll})) return std::nullopt;
  const KernelObject sock = sock_of_file(polled_file(sleeper).file);
  if (!is_udp(sock) || remote_address(sock).port != 0) return std::nullopt;
  if (const SocketAddress own = local_address(sock); !own.is_any() || own.port == kNameServerPort)
    return std::nullopt;

  Wait wait = socket_wait_on(sock, inode_of_sock(sock), SocketUse::reads);
  wait.look = [polled = UserSpace::Place{sleeper.thread, sleeper.record.arguments[0]},
               family = sock.number("sock_common.skc_family"), server = std::optional<SocketAddress>(),
               has_read = false](Lookups& lookups) mutable -> Holding {
    if (!has_read) {
      const std::string stack = stack_around(polled, lookups);
      has_read = !stack.empty();
      server = first_listed_server(stack, family);
    }
    if (!server) return {.owed = false, .in_doubt = !has_read};
    Holding holding =
        silent_name_server(*server, fmt::format("{} && grep ^nameserver /proc/{}/root/etc/resolv.conf",
                                                ss_beside_waiter("-uanp"), kWaiterInCommand));
    // An earlier query may have left the list there.
    holding.certain = false;
    holding.asked_before_sleeping = true;
    holding.longest_ns = kLongestNameQueryNs;
    return holding;
  };
  return wait;
}

}  // namespace kerntop
