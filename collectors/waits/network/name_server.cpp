// A query to a name server, over a UDP socket that is connected to it.
#include <netinet/in.h>

#include "base/text.hpp"
#include "collectors/waits/network/socket_waits.hpp"
#include "collectors/waits/network/tcp_state.hpp"

namespace kerntop {
namespace {

// A connected socket notes the CPU on which each packet came in.
bool has_ever_received(const KernelObject& sock) {
  return static_cast<int32_t>(sock.number("sock_common.skc_incoming_cpu")) >= 0;
}

}  // namespace

std::optional<Wait> wait_on_name_server(const KernelObject& sock, SocketUse use) {
  // A server that has to ask others may take some hundreds of milliseconds.
  constexpr int64_t kPatienceNs = 500 * kMillisecond;
  // A resolver gives up sooner, so a longer wait is that of a thread that reads whatever comes.
  constexpr int64_t kLongestQueryNs = 30 * kSecond;
  const uint64_t family = sock.number("sock_common.skc_family");
  if ((family != AF_INET && family != AF_INET6) || sock.number("sock.sk_protocol") != IPPROTO_UDP)
    return std::nullopt;
  const SocketAddress server = remote_address(sock);
  if (server.port != kNameServerPort || use == SocketUse::writes) return std::nullopt;

  Holding silent{.certain = true, .culprit = {Culprit::Kind::network, server.text()}};
  silent.identity = {&waits::dns, udp_name(server),
                     fmt::format("for the name server {}, which does not answer", server.text()),
                     ss_beside_waiter("-unp dst " + shell_word(server.text()))};
  silent.flow = WaitFlow::awaits_reply;
  silent.patience_ns = kPatienceNs;
  Wait wait = socket_wait_on(sock, inode_of_sock(sock), use);
  wait.look = [sock, use, silent](Lookups& /*lookups*/) {
    if (!has_ever_received(sock)) return silent;
    // An event loop keeps its socket between queries. One that blocks may have had one answer of two.
    Holding holding = silent;
    holding.owed = use == SocketUse::reads;
    holding.longest_ns = kLongestQueryNs;
    return holding;
  };
  return wait;
}

}  // namespace kerntop
