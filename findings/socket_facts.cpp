#include "findings/socket_facts.hpp"

#include <fmt/core.h>

#include <map>

namespace kerntop {
namespace {

std::optional<SocketFact> socket_fact(const Snapshot& tab, const std::vector<size_t>& levels, size_t fact) {
  const auto label = [&](size_t level) { return tab.label(fact, levels[level]); };
  const auto value = [&](std::string_view id) {
    const auto measure = tab.spec->measure(id);
    // A damaged file may hold any number, and none of these must overflow.
    constexpr Value kLargest = Value{1} << 60U;
    return measure ? std::clamp<Value>(tab.values_of(fact)[*measure], 0, kLargest) : 0;
  };
  const auto trouble = socket_trouble_with_id(label(0)->name);
  // In the sum of several intervals, a trouble that has ended has no connections.
  if (!trouble || value("connections") == 0) return std::nullopt;
  return SocketFact{*trouble,
                    label(1),
                    label(2),
                    label(3),
                    label(4),
                    value("connections"),
                    value("age_ns"),
                    value("queued_bytes"),
                    value("watched_ns"),
                    value("lost_ns"),
                    value("retransmits"),
                    value("segments"),
                    value("dropped"),
                    value("backlog"),
                    value("max_backlog"),
                    value("sockets")};
}

// Such as "curl 990 and 2 other processes".
std::string process_words(const Inquiry& inquiry, std::span<const SocketFact> facts, size_t& count) {
  FlatMap<bool> processes;
  for (const SocketFact& fact : facts) {
    if (fact.accepted() == facts[0].accepted()) processes.insert(fact.process->key);
  }
  count = processes.size();
  const std::string first = inquiry.party(*facts[0].process).words();
  return count == 1 ? first
                    : fmt::format("{} and {} other process{}", first, count - 1, count == 2 ? "" : "es");
}

std::string peer_words(const Inquiry& inquiry, const SocketFact& fact) {
  return inquiry.party(*fact.peer).words(fact.peer->flag("stopped") ? "stopped" : "");
}

// The other end, as the fact's process sees it.
std::string far_end_words(const Inquiry& inquiry, const SocketFact& fact) {
  const std::string& name = fact.socket->name;
  if (!fact.has_peer())
    return fact.accepted() ? fmt::format("its client {} on {}", name, fact.endpoint->name) : name;
  return fmt::format("{}{} on {}", fact.accepted() ? "its client " : "", peer_words(inquiry, fact), name);
}

std::string queue_words(const SocketFact& fact) {
  std::string words = fmt::format("{} {} waiting", fact.backlog, fact.backlog == 1 ? "is" : "are");
  if (fact.trouble == SocketTrouble::slow_accept && fact.age_ns >= kMillisecond)
    words += ", for up to " + format_age(fact.age_ns);
  words += fact.backlog > fact.max_backlog || fact.dropped > 0
               ? fmt::format(", and its accept queue is full (backlog {})", fact.max_backlog)
               : " in its accept queue";
  if (fact.dropped > 0)
    words += fmt::format("; it dropped {} in {}", fact.dropped, format_duration(fact.watched_ns));
  return words;
}

std::string tell_listener(const Inquiry& inquiry, std::span<const SocketFact> facts) {
  const SocketFact& first = facts[0];
  const std::string holder = first.has_peer() ? peer_words(inquiry, first) : "a process";
  std::string text = first.trouble == SocketTrouble::unaccepted
                         ? fmt::format("{} has not accepted a connection on {} for at least {}: {}", holder,
                                       first.socket->name, format_age(first.age_ns), queue_words(first))
                         : fmt::format("{} accepts connections on {} too slowly: {}", holder,
                                       first.socket->name, queue_words(first));
  const auto client = std::ranges::find_if(facts, [](const SocketFact& fact) { return !fact.listens(); });
  if (client == facts.end()) return text;
  size_t count = 0;
  const std::string clients = process_words(inquiry, {client, facts.end()}, count);
  return fmt::format("{}, so {} {} held up", text, clients, count == 1 ? "is" : "are");
}

std::string loss_rate_words(const SocketFact& fact) {
  constexpr Value kWhole = 1000;
  const std::string rate = format_percent(std::min(fact.retransmits, fact.segments), fact.segments);
  const std::string count = fmt::format("{} in {}", fact.retransmits, format_duration(fact.watched_ns));
  const std::string cost = format_percent(static_cast<Value>(fact.lost_share() * kWhole), kWhole);
  if (fact.trouble == SocketTrouble::loss)
    return fmt::format("{} of the segments are sent again ({}), which costs {} of the time", rate, count,
                       cost);
  if (fact.segments == 0) return "a segment that was lost on its way here has yet to come again";
  return fmt::format(
      "at least {} of the segments are lost on their way here ({}), which costs {} of the time", rate, count,
      cost);
}

std::string tell_connection(const Inquiry& inquiry, std::span<const SocketFact> facts) {
  const SocketFact& first = facts[0];
  size_t count = 0;
  const std::string subject = process_words(inquiry, facts, count);
  const std::string_view has = count == 1 ? "has" : "have";
  const std::string_view keeps = count == 1 ? "keeps" : "keep";
  const std::string age = format_age(first.age_ns);
  const std::string far_end = far_end_words(inquiry, first);
  const std::string many = first.connections > 1 ? fmt::format(" ({} connections)", first.connections) : "";
  const std::string queued = format_value(Unit::bytes, first.queued_bytes);
  switch (first.trouble) {
    case SocketTrouble::connect:
      return fmt::format("{} {} waited at least {} to connect to {}{}, with no reply", subject, has, age,
                         far_end, many);
    case SocketTrouble::unacknowledged:
      return fmt::format(
          "{} {} been cut off from {}{} for at least {}: {} are retransmitted and never acknowledged",
          subject, has, far_end, many, age, queued);
    case SocketTrouble::closed_window:
      return fmt::format(
          "{} {} waited at least {} to send {} to {}{}, which does not read, so its window is closed",
          subject, has, age, queued, far_end, many);
    case SocketTrouble::failed_connects:
      return fmt::format(
          "{} {} failing to connect to {}: at least {} attempts in {} were given up with no reply", subject,
          keeps, far_end, first.connections, age);
    case SocketTrouble::short_losses:
      return fmt::format("{} {} losing time to retransmission with {}: at least {} connections lost {} in {}",
                         subject, keeps, far_end, first.connections, format_duration(first.lost_ns), age);
    default:
      return fmt::format("{} {} losing time to retransmission with {}{}: {}", subject, keeps, far_end, many,
                         loss_rate_words(first));
  }
}

}  // namespace

double SocketFact::lost_share() const {
  const double watched = static_cast<double>(watched_ns) * static_cast<double>(connections);
  return watched > 0 ? std::min(static_cast<double>(lost_ns) / watched, 1.0) : 0;
}

std::vector<std::vector<SocketFact>> socket_troubles_in(const Inquiry& inquiry) {
  const SnapshotPtr tab = inquiry.tab(tabs::kSockets);
  const auto levels =
      tab ? tab->spec->resolve({"trouble", "process", "socket", "endpoint", "peer"}) : std::nullopt;
  if (!levels) return {};
  std::map<int64_t, std::vector<SocketFact>> by_cause;
  for (const uint32_t index : inquiry.filter.select(*tab)) {
    if (std::optional<SocketFact> fact = socket_fact(*tab, *levels, index))
      by_cause[fact->socket->field_or_empty<int64_t>("cause")].push_back(std::move(*fact));
  }
  std::vector<std::vector<SocketFact>> causes;
  causes.reserve(by_cause.size());
  for (auto& [cause, facts] : by_cause) {
    std::ranges::stable_sort(facts, {}, [](const SocketFact& fact) {
      return std::tuple(!fact.listens(), fact.trouble, fact.accepted(), -fact.age_ns);
    });
    causes.push_back(std::move(facts));
  }
  return causes;
}

std::string tell_socket_trouble(const Inquiry& inquiry, std::span<const SocketFact> facts) {
  return facts[0].is_of_listener() ? tell_listener(inquiry, facts) : tell_connection(inquiry, facts);
}

}  // namespace kerntop
