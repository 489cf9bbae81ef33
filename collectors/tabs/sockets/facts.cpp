#include "collectors/tabs/sockets/facts.hpp"

#include <fmt/core.h>

#include "collectors/sockets/endpoint.hpp"

namespace kerntop {
namespace {

bool listens(const Socket& socket) { return socket.phase == Socket::Phase::listening; }

// What the trouble is named by: the listener, or else the end that connected, if it is on this machine.
const Socket& leading_socket(const Trouble& trouble) {
  const Socket& own = trouble.own.socket;
  return trouble.peer && (own.accepted || listens(trouble.peer->socket)) ? trouble.peer->socket : own;
}

// The same for all victims of one cause. A server's remote clients go together, whatever their addresses.
uint64_t cause_of(const Trouble& trouble) {
  const Socket& leading = leading_socket(trouble);
  const uint64_t endpoint = Endpoint::of(leading).key();
  if (listens(leading)) return mix(endpoint, leading.netns);
  const uint64_t path = leading.accepted ? mix(endpoint, trouble.own.process) : endpoint;
  if (trouble.symptom.kind != SocketTrouble::closed_window) return path;
  return mix(path, trouble.peer ? trouble.peer->process : 1);
}

// The filter with which ss shows the socket.
std::string ss_filter(const Socket& socket) {
  if (socket.kind == Socket::Kind::unix_domain) return "src " + socket.name();
  return listens(socket) || socket.accepted ? fmt::format("sport = :{}", socket.local.port)
                                            : "dst " + socket.remote.text();
}

LabelPtr socket_label(const Trouble& trouble, const TroubleSetting& setting) {
  const bool waits_for_listener = trouble.peer && listens(trouble.peer->socket);
  // The figures are at the listener or at the sender.
  const bool shows_peer = waits_for_listener || trouble.is_second_hand;
  const Socket& shown = shows_peer && trouble.peer ? trouble.peer->socket : trouble.own.socket;
  const LabelPtr& holder = shows_peer ? setting.peer : setting.task.process;
  const uint64_t cause = cause_of(trouble);
  const Socket& own = trouble.own.socket;
  return keyed_label(mix(mix(cause, trouble.own.process), own.accepted ? 1 : 0),
                     leading_socket(trouble).name(),
                     {{"cause", static_cast<int64_t>(cause)},
                      {"accepted", own.accepted},
                      {"listens", listens(own)},
                      {"peer_has_read", trouble.peer && trouble.peer->socket.received_bytes >
                                                            trouble.peer->socket.unread_bytes},
                      {"ss_filter", ss_filter(shown)},
                      {"ss_listener", listens(shown)},
                      {"netns_pid", int64_t{shown.netns != setting.own_netns && holder ? holder->pid : 0}}});
}

}  // namespace

void add_trouble(const Trouble& trouble, const TroubleSetting& setting, SnapshotBuilder& into) {
  const Symptom& symptom = trouble.symptom;
  const Socket::Queue& queue = leading_socket(trouble).queue;
  const Socket& sender = trouble.is_second_hand && trouble.peer ? trouble.peer->socket : trouble.own.socket;
  into.add(setting.task,
           {{"trouble", named_label(std::string(id_of(symptom.kind)))},
            {"socket", socket_label(trouble, setting)},
            {"endpoint", Endpoint::of(trouble.own.socket).label()},
            {"peer", setting.peer}},
           {{"connections", symptom.connections},
            {"age_ns", symptom.age_ns},
            {"queued_bytes", sender.queued_bytes},
            {"watched_ns", symptom.watched_ns},
            {"lost_ns", symptom.lost_ns},
            {"retransmits", symptom.retransmits},
            {"segments", symptom.segments},
            {"dropped", symptom.dropped},
            {"backlog", queue.length},
            {"max_backlog", queue.limit},
            {"sockets", setting.sockets}});
}

std::optional<Trouble> seen_from_client(const Trouble& trouble) {
  const SocketTrouble kind = trouble.symptom.kind;
  if (!trouble.peer || !trouble.own.socket.accepted || kind == SocketTrouble::closed_window)
    return std::nullopt;
  return Trouble{trouble.symptom, *trouble.peer, trouble.own, true};
}

}  // namespace kerntop
