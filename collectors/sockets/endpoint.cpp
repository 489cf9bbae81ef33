#include "collectors/sockets/endpoint.hpp"

#include <fmt/core.h>

#include "base/bytes.hpp"
#include "base/flat_map.hpp"

namespace kerntop {

Endpoint Endpoint::of(const Socket& socket) {
  const bool is_inbound = socket.accepted || socket.phase == Socket::Phase::listening;
  if (socket.kind == Socket::Kind::unix_domain) return {.inbound = is_inbound, .unix_text = socket.name()};
  return is_inbound ? accepted_on(socket.local.port) : connected_to(socket.remote, socket.netns);
}

uint64_t Endpoint::key() const {
  const uint64_t host =
      mix(load<uint64_t>(address.host.data()), load<uint64_t>(&address.host[sizeof(uint64_t)]));
  return mix(mix(mix(host, address.port), uint64_t{netns} << 1U | (inbound ? 1U : 0U)), hash_text(unix_text));
}

std::string Endpoint::text() const {
  if (!unix_text.empty()) return unix_text;
  return inbound ? fmt::format(":{}", address.port) : address.text();
}

LabelPtr Endpoint::label(const LabelPtr& peer) const {
  if (!peer) return keyed_label(key(), text(), {{"endpoint", text()}});
  return keyed_label(key(), fmt::format("{} ({} {})", text(), peer->name, peer->pid),
                     {{"endpoint", text()}, {"peer", peer->name}, {"peer_pid", int64_t{peer->pid}}});
}

}  // namespace kerntop
