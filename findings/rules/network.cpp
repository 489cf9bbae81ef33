// Listeners and connections that are in trouble, whether or not any thread sleeps on them.
#include <fmt/core.h>

#include "base/text.hpp"
#include "findings/hangs.hpp"
#include "findings/ranking.hpp"
#include "findings/rules.hpp"
#include "findings/socket_facts.hpp"

namespace kerntop {
namespace {

// A server that is starting, or serves one client at a time, leaves a connection waiting for less.
constexpr Value kUnacceptedForGoodNs = 2 * kSecond;
// Of a process with many sockets, fewer than one in this many are in trouble at any time on the internet.
constexpr Value kUsualOneIn = 10;

// Nothing for what is a part of any busy server's day.
std::optional<Harm> harm_to_socket(const SocketFact& fact) {
  const bool is_usual = fact.connections < fact.sockets / kUsualOneIn;
  // Clients go out of reach, pause their downloads, and have poor links.
  if (fact.accepted() && !fact.has_peer()) {
    if (is_usual) return std::nullopt;
    return is_steady_loss(fact.trouble) ? Harm::slows : Harm::none;
  }
  switch (fact.trouble) {
    case SocketTrouble::unaccepted:
      return fact.age_ns >= kUnacceptedForGoodNs || fact.backlog > fact.max_backlog ? Harm::stops
                                                                                    : Harm::slows;
    case SocketTrouble::connect:
    case SocketTrouble::unacknowledged:
      return Harm::stops;
    case SocketTrouble::closed_window:
      if (!fact.accepted()) return Harm::stops;
      // A client that limits its rate may read megabytes at once, and then rest for a minute.
      return fact.socket->flag("peer_has_read") && !fact.peer->flag("stopped") ? Harm::none : Harm::slows;
    case SocketTrouble::short_losses:
    case SocketTrouble::failed_connects:
      return is_usual ? Harm::none : Harm::slows;
    default:
      return Harm::slows;
  }
}

std::string address_of(const Label& socket) { return socket.name.substr(socket.name.find(':') + 1); }

Party socket_culprit(const Inquiry& inquiry, const SocketFact& fact) {
  const bool is_peer_at_fault = fact.is_of_listener() || fact.trouble == SocketTrouble::closed_window;
  if (is_peer_at_fault && fact.has_peer()) return inquiry.party(*fact.peer);
  return Party::of({Culprit::Kind::network, address_of(*fact.socket)});
}

std::string ss_command(const Label& socket) {
  const int64_t pid = socket.field_or_empty<int64_t>("netns_pid");
  const std::string command = pid > 0 ? fmt::format("nsenter -t {} -n ss", pid) : "ss";
  const std::string& filter = socket.text("ss_filter");
  if (filter.empty()) return {};
  const std::string_view options = socket.name.starts_with("unix:") ? "-xlp"
                                   : socket.flag("ss_listener")     ? "-tlnpm"
                                                                    : "-tinop";
  return fmt::format("{} {} {}", command, options, shell_word(filter));
}

// How many threads' worth of time the fact's process loses.
double threads_lost(const SocketFact& fact) {
  if (is_steady_loss(fact.trouble)) return fact.lost_share();
  const bool is_sum =
      fact.trouble == SocketTrouble::short_losses || fact.trouble == SocketTrouble::failed_connects;
  return is_sum ? std::min(fact.lost_share() * static_cast<double>(fact.connections), 1.0) : 1;
}

Finding socket_finding(const Inquiry& inquiry, std::span<const SocketFact> facts, Harm harm) {
  const SocketFact& first = facts[0];
  Finding finding{.id = mix(hash_text(tabs::kSockets),
                            static_cast<uint64_t>(first.socket->field_or_empty<int64_t>("cause"))),
                  .kind = FindingKind::network,
                  .harm = harm,
                  .size = threads_lost(first),
                  .sentence = tell_socket_trouble(inquiry, facts),
                  .since_ns = std::max<int64_t>(inquiry.frame.time_ns - first.age_ns, 1),
                  .certain = true,
                  .culprit = socket_culprit(inquiry, first),
                  .confirm = ss_command(*first.socket),
                  .lead = {std::string(tabs::kNet), {.focus = Filter::Focus{"endpoint", first.endpoint}}}};
  const auto interval_ns = static_cast<double>(std::min(inquiry.frame.interval_ns, first.age_ns));
  for (const SocketFact& fact : facts) {
    finding.lead.filter.pids.push_back(fact.process->pid);
    if (fact.listens()) continue;
    finding.add_victim(inquiry.party(*fact.process));
    finding.lost_ns = saturating_sum(finding.lost_ns, static_cast<Value>(interval_ns * threads_lost(fact)));
  }
  // Those in the queue may be on any machine.
  if (finding.victims.empty())
    finding.add_victim(Party::thing(CulpritType::endpoint, "clients of " + first.socket->name));
  return finding;
}

// Whether the text has that name, and not merely one with a longer port.
bool names_socket(std::string_view text, std::string_view name) {
  for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    const size_t end = at + name.size();
    if (end == text.size() || text[end] < '0' || text[end] > '9') return true;
  }
  return false;
}

bool takes_part(const Finding& chain, int32_t pid) {
  return chain.culprit.pid == pid || std::ranges::count(chain.passes_through, pid) != 0 ||
         std::ranges::count(chain.victims, pid, &Party::pid) != 0;
}

// A client may reach a listener by any address, and through NAT by any port.
bool leads_through(const Hang& hang, const Finding& chain, const SocketFact& fact) {
  const std::string& name = fact.socket->name;
  const bool by_port = fact.is_of_listener() && name.starts_with("tcp:");
  const std::string sought = by_port ? name.substr(name.rfind(':')) : name;
  const bool is_named_there =
      names_socket(hang.lock->name, sought) ||
      std::ranges::any_of(hang.steps(), [&](const std::string& step) { return names_socket(step, sought); });
  const bool has_peer_in_it = fact.has_peer() && takes_part(chain, fact.peer->pid);
  if (is_named_there) return has_peer_in_it || takes_part(chain, fact.process->pid);
  // A chain that begins at a server's end names the client's port.
  const bool ends_at_peer = fact.has_peer() && hang.owner->pid == fact.peer->pid;
  return hang.lock->name.starts_with("tcp:") &&
         (by_port ? ends_at_peer : fact.accepted() && hang.process->pid == fact.process->pid);
}

// The finding about a chain in `stuck` that passes through one of these sockets.
const Finding* chain_through(const Inquiry& inquiry, std::span<const Hang> hangs,
                             std::span<const SocketFact> facts) {
  for (const Finding& chain : inquiry.found) {
    const std::optional<Filter::Focus>& root = chain.lead.filter.focus;
    if (chain.severity() == Severity::note) continue;
    for (const Hang& hang : hangs) {
      if (chain.id != queue_key(hang) && !(root && hang.owner->key == root->label->key)) continue;
      if (std::ranges::any_of(facts,
                              [&](const SocketFact& fact) { return leads_through(hang, chain, fact); }))
        return &chain;
    }
  }
  return nullptr;
}

// Under one id, the weightier is told and the other is its evidence. A chain says more, except of a loss.
void join_chain(Finding& finding, const Finding& chain, SocketTrouble trouble) {
  finding.id = chain.id;
  finding.harm = chain.harm;
  finding.size = is_steady_loss(trouble) ? 2 * weight_of(chain) : 0;
  finding.lost_ns = 0;
  std::erase_if(finding.victims, [](const Party& victim) { return victim.type != CulpritType::process; });
}

}  // namespace

std::vector<Finding> rules::network(const Inquiry& inquiry) {
  const std::vector<std::vector<SocketFact>> causes = socket_troubles_in(inquiry);
  const std::vector<Hang> hangs = causes.empty() ? std::vector<Hang>() : hangs_in(inquiry);
  std::vector<Finding> found;
  for (const std::vector<SocketFact>& facts : causes) {
    const std::optional<Harm> harm = harm_to_socket(facts[0]);
    if (!harm) continue;
    Finding& finding = found.emplace_back(socket_finding(inquiry, facts, *harm));
    if (const Finding* chain = chain_through(inquiry, hangs, facts))
      join_chain(finding, *chain, facts[0].trouble);
  }
  return found;
}

}  // namespace kerntop
