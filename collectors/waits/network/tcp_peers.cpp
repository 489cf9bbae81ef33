#include "collectors/waits/network/tcp_peers.hpp"

#include <arpa/inet.h>

#include "base/bytes.hpp"

namespace kerntop {
namespace {

KernelObject tcp_sock_of(KernelMemory& memory, const opener_record& opener) {
  return tcp_sock_in(memory.at(opener.file).follow("file.private_data").follow("socket.sk"));
}

struct QueueingListener {
  KernelObject sock;
  std::vector<opener_record> openers;
  bool is_full = false;
  std::vector<TcpState> queue;  // oldest first
};

// The listeners that have connections to accept.
struct AcceptQueues {
  std::vector<QueueingListener> listeners;
  FlatMap<std::pair<size_t, size_t>> places;  // in which queue and where, by `first_received`
};

std::vector<TcpState> read_queue(const KernelObject& listener) {
  constexpr size_t kLongestQueue = 4096;
  std::vector<TcpState> queue;
  KernelObject request =
      listener.member("inet_connection_sock.icsk_accept_queue").follow("request_sock_queue.rskq_accept_head");
  for (; request && queue.size() < kLongestQueue; request = request.follow("request_sock.dl_next"))
    queue.emplace_back(request.follow("request_sock.sk"));
  return queue;
}

AcceptQueues read_accept_queues(KernelMemory& memory, const std::vector<opener_record>& openers) {
  AcceptQueues queues;
  FlatMap<std::vector<opener_record>> by_file;
  for (const opener_record& opener : openers) by_file[opener.file].push_back(opener);
  by_file.for_each([&](uint64_t /*file*/, std::vector<opener_record>& own) {
    const KernelObject sock = tcp_sock_of(memory, own[0]);
    const uint64_t length = sock.number("sock.sk_ack_backlog");
    if (length == 0) return;
    const QueueingListener& listener = queues.listeners.emplace_back(QueueingListener{
        sock, std::move(own), length > sock.number("sock.sk_max_ack_backlog"), read_queue(sock)});
    for (size_t index = 0; index < listener.queue.size(); ++index)
      queues.places[listener.queue[index].first_received] = {queues.listeners.size() - 1, index};
  });
  return queues;
}

const AcceptQueues& accept_queues(KernelMemory& memory, Lookups& lookups, bool on_spec, bool afresh) {
  const std::vector<opener_record> openers =
      lookups.openers({.wanted = LISTENERS_KEY, .on_spec = on_spec, .afresh = afresh});
  return lookups.shared<AcceptQueues>([&] { return read_accept_queues(memory, openers); });
}

Lookups::FileQuestion question_for_peer(const TcpState& own, bool on_spec, bool afresh) {
  return {SEQUENCE_KEY(own.first_sent), own.first_received, on_spec, afresh};
}

std::optional<TcpPeer> find_open_peer(const TcpState& own, Lookups& lookups, bool on_spec, bool afresh) {
  std::optional<TcpPeer> peer;
  for (const opener_record& opener : lookups.openers(question_for_peer(own, on_spec, afresh))) {
    if (peer) {
      if (opener.file == peer->openers[0].file) peer->openers.push_back(opener);
    } else if (const TcpState state(tcp_sock_of(own.sock.memory(), opener)); state.is_other_end_of(own)) {
      peer = TcpPeer{state, {opener}};
    }
  }
  return peer;
}

bool is_bound_to_destination(const QueueingListener& listener, const TcpState& client) {
  const SocketAddress bound = local_address(listener.sock);
  if (bound.port != client.remote.port) return false;
  const bool is_own_address = client.remote.is_loopback() || client.remote.host == client.local.host;
  if (is_own_address && listener.sock.number("sock_common.skc_net") != client.network_namespace) return false;
  const bool takes_family = client.remote.is_ipv4() || !bound.is_ipv4();
  return bound == client.remote || (is_own_address && bound.is_any() && takes_family) ||
         std::ranges::any_of(listener.queue,
                             [&](const TcpState& each) { return each.local == client.remote; });
}

// NAT hides where a SYN goes, but those who got into the queue may have gone the same way.
bool has_fellow_in_queue(const QueueingListener& listener, const TcpState& client, Lookups& lookups) {
  // The newest are the likeliest to be still waiting.
  constexpr size_t kMostTried = 4;
  const auto tried = static_cast<ptrdiff_t>(std::min(listener.queue.size(), kMostTried));
  return std::any_of(listener.queue.end() - tried, listener.queue.end(), [&](const TcpState& queued) {
    const std::optional<TcpPeer> fellow = find_open_peer(queued, lookups, false, false);
    return fellow && fellow->state.remote == client.remote &&
           fellow->state.network_namespace == client.network_namespace;
  });
}

}  // namespace

std::optional<TcpPeer> find_tcp_peer(const TcpState& own, Lookups& lookups, bool on_spec, bool afresh) {
  std::optional<TcpPeer> peer = find_open_peer(own, lookups, on_spec, afresh);
  if (peer || !own.is_client || own.segments_received != 0) return peer;
  const AcceptQueues& queues = accept_queues(own.sock.memory(), lookups, on_spec, afresh);
  const auto* place = queues.places.find(own.first_sent + 1);
  if (place == nullptr) return std::nullopt;
  const QueueingListener& listener = queues.listeners[place->first];
  const TcpState& queued = listener.queue[place->second];
  return queued.is_other_end_of(own) ? std::optional(TcpPeer{queued, listener.openers, false}) : std::nullopt;
}

std::optional<FullListener> find_full_listener(const TcpState& client, Lookups& lookups) {
  std::optional<FullListener> guess;
  for (const QueueingListener& listener :
       accept_queues(client.sock.memory(), lookups, false, false).listeners) {
    if (!listener.is_full) continue;
    FullListener full{local_address(listener.sock).port, listener.openers};
    const bool is_direct = is_bound_to_destination(listener, client);
    // Two namespaces that never meet may use the same address.
    full.certain = is_direct && (listener.sock.number("sock_common.skc_net") == client.network_namespace ||
                                 has_fellow_in_queue(listener, client, lookups));
    if (full.certain) return full;
    if (!guess && (is_direct || has_fellow_in_queue(listener, client, lookups))) guess = std::move(full);
  }
  return guess;
}

int64_t last_answer_from_endpoint(const TcpState& client, Lookups& lookups) {
  using AnswerTimes = FlatMap<int64_t>;
  const uint64_t key = ENDPOINT_KEY(load<uint32_t>(&client.remote.host[12]), htons(client.remote.port));
  const std::vector<opener_record> openers = lookups.openers({.wanted = key, .on_spec = true});
  const auto [latest_ns, is_new] = lookups.shared<AnswerTimes>([] { return AnswerTimes(); }).insert(key);
  for (size_t index = 0; is_new && index < openers.size(); ++index) {
    const TcpState other(tcp_sock_of(client.sock.memory(), openers[index]));
    if (other.remote == client.remote &&
        (!other.remote.is_loopback() || other.network_namespace == client.network_namespace))
      *latest_ns = std::max(*latest_ns, other.heard_ns);
  }
  const bool has_had_many = std::min(client.segments_sent, client.segments_received) >= MANY_EXCHANGES;
  return std::max(*latest_ns, has_had_many ? client.heard_ns : 0);
}

}  // namespace kerntop
