#include "collectors/tabs/sockets/suspects.hpp"

namespace kerntop {
namespace {

// A look costs about two microseconds. These keep a machine that is full of trouble to 1% of a CPU.
constexpr size_t kMostListeners = 4096;
constexpr size_t kMostConnections = 8192;
constexpr size_t kMostLooks = 1024;
constexpr size_t kMostCloseLooks = 128;
// Connections that have merely lost a segment at some time are let in only while there is this much room.
constexpr size_t kMostOnSuspicion = 512;
// After this long, what a sweep no longer finds is taken to have changed.
constexpr int64_t kConfirmedForNs = 10 * kSecond;

bool needs_peer(const ConnectionWatch& watch) {
  return watch.socket().phase == Socket::Phase::connected &&
         (watch.socket().obstacle != Socket::Obstacle::none || watch.lost_ns() > 0);
}

// A sender on this machine tells the same loss, and more exactly.
void drop_gaps_of_local_senders(std::vector<Trouble>& troubles) {
  FlatMap<bool> senders;
  for (const Trouble& each : troubles) {
    if (each.symptom.kind == SocketTrouble::loss || each.symptom.kind == SocketTrouble::unacknowledged)
      senders.insert(each.own.socket.pair_key());
  }
  std::erase_if(troubles, [&](const Trouble& each) {
    return each.symptom.kind == SocketTrouble::gaps && senders.find(each.own.socket.pair_key()) != nullptr;
  });
}

}  // namespace

// Of the processes that share a socket, the first is named, unless the filter admits only a later one.
template <typename Suspect>
void Suspects::confirm(Suspect& suspect, const socket_handle& handle, int64_t now_ns) {
  const uint64_t named = suspect.handle.process;
  if (named != handle.process && now_ns - suspect.confirmed_ns < kConfirmedForNs &&
      (source_.is_watched(named) || !source_.is_watched(handle.process)))
    return;
  suspect.handle = handle;
  suspect.confirmed_ns = now_ns;
}

void Suspects::admit_listener(const socket_handle& handle, int64_t now_ns) {
  if (Listener* known = listeners_.find(handle.inode)) return confirm(*known, handle, now_ns);
  if (listeners_.size() >= kMostListeners) return;
  const std::optional<Socket> socket = source_.read(handle);
  if (!socket || (socket->kind != Socket::Kind::tcp && socket->kind != Socket::Kind::unix_domain)) return;
  Listener& listener = listeners_[handle.inode] = {handle, now_ns};
  listener.watch.update(*socket, now_ns);
}

void Suspects::admit_connection(const socket_handle& handle, int64_t now_ns) {
  if (Connection* known = connections_.find(handle.inode)) return confirm(*known, handle, now_ns);
  if (connections_.size() >= kMostConnections) return;
  const std::optional<Socket> socket = source_.read(handle);
  if (!socket || socket->kind != Socket::Kind::tcp) return;
  const bool is_plain = socket->obstacle != Socket::Obstacle::none || socket->recovering || socket->has_gap;
  const bool has_a_past = socket->retransmits > 0 || socket->early_segments > 0;
  if (is_plain || (has_a_past && connections_.size() < kMostOnSuspicion))
    connections_[handle.inode] = {handle, now_ns, {*socket, now_ns}};
}

void Suspects::admit(std::span<const socket_handle> found, int64_t now_ns) {
  for (const socket_handle& handle : found) {
    if (handle.sign == SIGN_LISTENS) admit_listener(handle, now_ns);
    if (handle.sign == SIGN_STRUGGLES) admit_connection(handle, now_ns);
    if (handle.sign == SIGN_COUNT) counts_[handle.process] = {static_cast<Value>(handle.inode), now_ns};
  }
  counts_.erase_if([&](const Count& count) { return now_ns - count.time_ns > kConfirmedForNs; });
}

void Suspects::look_at_peer(Connection& connection, int64_t now_ns) {
  const std::optional<Socket> socket = source_.read(connection.peer_handle);
  connection.peer.reset();
  if (!socket) return connection.watch.lose_reader();
  connection.peer = {connection.peer_handle.process, *socket};
  connection.watch.update_reader(*socket, now_ns);
}

void Suspects::look_at(uint64_t inode, int64_t now_ns) {
  Connection* connection = connections_.find(inode);
  if (connection == nullptr || connection->watch.looked_ns() == now_ns) return;
  ConnectionWatch& watch = connection->watch;
  const std::optional<Socket> socket = source_.read(connection->handle);
  const bool closed =
      !socket || socket->phase == Socket::Phase::unconnected || socket->id != watch.socket().id;
  if (closed || (socket->phase != watch.socket().phase && socket->retransmits > 0))
    setbacks_.add(connection->handle.process, watch, closed, now_ns);
  if (closed) return connections_.erase(inode);
  // What the connect lost has just been counted, so the watch starts afresh.
  if (socket->phase != watch.socket().phase) watch = {*socket, now_ns};
  watch.update(*socket, now_ns);
  if (connection->peer) look_at_peer(*connection, now_ns);
  if (watch.is_well()) connections_.erase(inode);
}

bool Suspects::look_closely(int64_t now_ns) {
  for (const uint64_t inode : closely_watched_) look_at(inode, now_ns);
  std::erase_if(closely_watched_, [&](uint64_t inode) { return connections_.find(inode) == nullptr; });
  return !closely_watched_.empty();
}

void Suspects::look(int64_t now_ns) {
  listeners_.erase_if([&](Listener& listener) {
    const std::optional<Socket> socket = source_.read(listener.handle);
    if (!socket || socket->phase != Socket::Phase::listening) return true;
    listener.watch.update(*socket, now_ns);
    return false;
  });
  std::vector<std::pair<int64_t, uint64_t>> due;
  connections_.for_each([&](uint64_t inode, const Connection& connection) {
    due.emplace_back(connection.watch.looked_ns(), inode);
  });
  std::ranges::sort(due);
  due.resize(std::min(due.size(), kMostLooks));
  for (const auto& [looked_ns, inode] : due) look_at(inode, now_ns);
  closely_watched_.clear();
  connections_.for_each([&](uint64_t inode, const Connection& connection) {
    if (closely_watched_.size() < kMostCloseLooks && connection.watch.wants_close_looks())
      closely_watched_.push_back(inode);
  });
}

void Suspects::find_peers(int64_t now_ns) {
  FlatMap<uint64_t> inodes;  // by the key of their pair, and which end the peer is
  std::vector<uint32_t> sequences;
  bool any_new = false;
  connections_.for_each([&](uint64_t inode, const Connection& connection) {
    if (connection.peer || !needs_peer(connection.watch)) return;
    const Socket& socket = connection.watch.socket();
    inodes[mix(socket.pair_key(), socket.accepted ? 0 : 1)] = inode;
    sequences.push_back(socket.first_sent);
    any_new = any_new || !connection.was_sought;
  });
  const auto found = any_new ? source_.seek(sequences) : std::nullopt;
  if (!found) return;
  for (const socket_handle& handle : *found) {
    const std::optional<Socket> socket = source_.read(handle);
    const uint64_t* inode = socket && socket->kind == Socket::Kind::tcp
                                ? inodes.find(mix(socket->pair_key(), socket->accepted ? 1 : 0))
                                : nullptr;
    if (inode == nullptr) continue;
    connections_[*inode].peer_handle = handle;
    look_at_peer(connections_[*inode], now_ns);
  }
  inodes.for_each([&](uint64_t /*key*/, uint64_t inode) { connections_[inode].was_sought = true; });
}

std::vector<Trouble> Suspects::troubles(int64_t now_ns) {
  std::vector<Trouble> all;
  listeners_.for_each([&](uint64_t /*inode*/, const Listener& listener) {
    if (const auto symptom = listener.watch.symptom())
      all.push_back({*symptom, {listener.handle.process, listener.watch.socket()}});
  });
  const size_t listener_count = all.size();
  connections_.for_each([&](uint64_t /*inode*/, const Connection& connection) {
    if (const auto symptom = connection.watch.symptom())
      all.push_back({*symptom, {connection.handle.process, connection.watch.socket()}, connection.peer});
  });
  drop_gaps_of_local_senders(all);
  setbacks_.report(now_ns, all);

  // A client of a listener that is in trouble has that trouble, and none of its own.
  const auto listeners = std::span(all).first(listener_count);
  for (Trouble& client : std::span(all).subspan(listener_count)) {
    const auto listener = std::ranges::find_if(
        listeners, [&](const Trouble& each) { return each.own.socket.serves(client.own.socket); });
    if (client.peer || listener == listeners.end()) continue;
    client.symptom = listener->symptom;
    client.peer = listener->own;
  }
  return all;
}

Value Suspects::sockets_of(uint64_t process) const {
  const Count* count = counts_.find(process);
  return count != nullptr ? count->sockets : 0;
}

}  // namespace kerntop
