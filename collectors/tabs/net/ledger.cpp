#include "collectors/tabs/net/ledger.hpp"

#include "collectors/loading/hooks.hpp"

namespace kerntop {
namespace {

// A connection that no process holds may go on sending for this long, or wait to be claimed.
constexpr int64_t kKeptUnseenNs = 120 * kSecond;
// Short connections are matched with their servers only up to this many in an interval.
constexpr size_t kMostEndedServers = 65536;

uint64_t port_key(uint32_t netns, uint16_t port) { return uint64_t{netns} << 16U | port; }

void add_stretched(const Traffic& part, double coverage, Traffic& whole) {
  for (const auto sum : {&Traffic::sent_bytes, &Traffic::received_bytes, &Traffic::retransmits,
                         &Traffic::opened, &Traffic::failed})
    whole.*sum += for_whole_interval(part.*sum, coverage);
  whole.rtt_ns = std::max(whole.rtt_ns, part.rtt_ns);
}

}  // namespace

NetLedger::Connection& NetLedger::update(const Socket& socket) {
  const auto [connection, is_new] = connections_.insert(socket.id);
  if (is_new) {
    connection->remote = socket.remote;
    connection->local_port = socket.local.port;
    connection->is_inside = socket.remote.is_loopback() || socket.remote.host == socket.local.host;
    connection->netns = socket.netns;
  }
  if (connection->end_is_guessed && (is_new || !socket.end_is_guessed)) {
    connection->accepted = socket.accepted;
    connection->end_is_guessed = socket.end_is_guessed;
  }
  // Figures that were read while they changed may be too low.
  Totals& latest = connection->latest;
  latest = {std::max(latest.sent_bytes, socket.sent_bytes),
            std::max(latest.received_bytes, socket.received_bytes),
            std::max(latest.retransmits, socket.retransmits),
            latest.opened || socket.phase == Socket::Phase::connected};
  connection->pair = socket.pair_key();
  connection->rtt_ns = socket.rtt_ns;
  connection->unanswered_ns = socket.unanswered_ns();
  return *connection;
}

NetLedger::Row& NetLedger::row(uint64_t process, const Endpoint& endpoint) {
  const auto [found, is_new] = rows_.insert(mix(process, endpoint.key()));
  if (is_new) found->traffic = {process, endpoint};
  return *found;
}

void NetLedger::count(Connection& connection) {
  Row& own = row(connection.process, connection.accepted
                                         ? Endpoint::accepted_on(connection.local_port)
                                         : Endpoint::connected_to(connection.remote, connection.netns));
  Traffic& traffic = connection.was_walked ? own.traffic : own.unwalked;
  const Totals& latest = connection.latest;
  const Totals before = std::exchange(connection.counted, latest);
  traffic.sent_bytes += latest.sent_bytes - before.sent_bytes;
  traffic.received_bytes += latest.received_bytes - before.received_bytes;
  traffic.retransmits += latest.retransmits - before.retransmits;
  traffic.opened += latest.opened && !before.opened ? 1 : 0;
  traffic.failed += connection.has_ended && !latest.opened ? 1 : 0;
  if (connection.rtt_ns > 0) traffic.rtt_ns = std::max(traffic.rtt_ns, connection.rtt_ns);
  if (connection.is_open && !connection.has_ended) {
    ++traffic.connections;
    traffic.unanswered_ns = std::max(traffic.unanswered_ns, connection.unanswered_ns);
  }
  if (connection.accepted && (connection.is_open || servers_.size() < kMostEndedServers))
    servers_[connection.pair] = {connection.process, port_key(connection.netns, connection.local_port)};
  // The first is the likeliest to have been accepted by now.
  if (own.pair == 0 && latest.opened) own.pair = connection.pair;
  own.netns = connection.netns;
  own.is_inside = connection.is_inside;
}

void NetLedger::add_listener(uint64_t process, const Socket& socket) {
  // Nearly every daemon has a unix listener, which matters here only while clients wait for it.
  if (socket.kind == Socket::Kind::unix_domain && socket.queue.length == 0) return;
  if (queues_.insert(socket.id).second)
    row(process, Endpoint::of(socket)).traffic.backlog += socket.queue.length;
}

void NetLedger::saw(uint64_t process, bool is_watched, const Socket& socket) {
  const bool is_tcp = socket.kind == Socket::Kind::tcp;
  if (socket.phase == Socket::Phase::listening) {
    const auto [first, is_new] = listeners_.insert(port_key(socket.netns, socket.local.port));
    if (is_new) *first = process;
    if (is_watched && (is_tcp || socket.kind == Socket::Kind::unix_domain)) add_listener(process, socket);
  } else if (is_tcp && socket.phase != Socket::Phase::unconnected) {
    // Of a parent and a child that share a connection, the child comes later, and as a rule is its user.
    Connection& connection = update(socket);
    if (is_watched || !connection.is_open || !connection.is_watched) {
      connection.process = process;
      connection.is_watched = is_watched;
    }
    connection.is_open = connection.was_walked = true;
  }
}

void NetLedger::closing(uint64_t process, const Socket& socket, bool ended, bool is_orphan) {
  // It is the kernel's own, or was closed before the first walk.
  if (process == 0 && (is_orphan || !ended) && connections_.find(socket.id) == nullptr) return;
  Connection& connection = update(socket);
  connection.has_ended = ended;
  if (connection.process == 0) connection.process = process;
  if (ended && connection.process != 0) claim(process, socket.id);
}

void NetLedger::claim(uint64_t process, uint64_t id) {
  Connection* connection = connections_.find(id);
  if (connection == nullptr || !connection->has_ended) return;
  if (connection->process == 0) connection->process = process;
  if (connection->process != 0) count(*connection);
  connections_.erase(id);
}

// A server is named by its listener, which outlasts its workers.
uint64_t NetLedger::peer_of(const Row& client) const {
  const Endpoint& endpoint = client.traffic.endpoint;
  if (const Server* server = servers_.find(client.pair)) {
    const uint64_t* listener = listeners_.find(server->port);
    return listener != nullptr ? *listener : server->process;
  }
  if (client.is_inside) {
    const uint64_t* listener = listeners_.find(port_key(client.netns, endpoint.address.port));
    if (listener != nullptr) return *listener;
  }
  const uint64_t* earlier = client.pair != 0 ? peers_.find(endpoint.key()) : nullptr;
  return earlier != nullptr ? *earlier : 0;
}

std::vector<Traffic> NetLedger::take(int64_t now_ns, double coverage) {
  connections_.erase_if([&](Connection& connection) {
    if (connection.end_is_guessed && connection.is_open)
      connection.accepted = listeners_.find(port_key(connection.netns, connection.local_port)) != nullptr;
    const bool has_news = connection.is_open || connection.missed_since_ns == 0;
    if (connection.process != 0 && has_news) count(connection);
    if (has_news) connection.missed_since_ns = connection.is_open ? 0 : now_ns;
    connection.is_open = false;
    // Its end may have gone unheard, and another connection may come to have its id.
    return connection.missed_since_ns != 0 &&
           (coverage < 1 || now_ns - connection.missed_since_ns > kKeptUnseenNs);
  });
  FlatMap<uint64_t> peers;
  rows_.for_each([&](uint64_t /*key*/, const Row& each) {
    const uint64_t peer = each.traffic.endpoint.inbound ? 0 : peer_of(each);
    if (peer != 0) peers[each.traffic.endpoint.key()] = peer;
  });
  std::vector<Traffic> all;
  all.reserve(rows_.size());
  rows_.for_each([&](uint64_t /*key*/, Row& each) {
    if (const uint64_t* peer = peers.find(each.traffic.endpoint.key())) each.traffic.peer = *peer;
    add_stretched(each.unwalked, coverage, each.traffic);
    all.push_back(std::move(each.traffic));
  });
  peers_ = std::move(peers);
  rows_.clear();
  servers_.clear();
  listeners_.clear();
  queues_.clear();
  return all;
}

}  // namespace kerntop
