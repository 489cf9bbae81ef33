#include "collectors/tabs/sockets/gap_watch.hpp"

#include <utility>

namespace kerntop {

void GapWatch::update(const Socket& before, const Socket& socket, int64_t now_ns) {
  Step step = steps_.back();
  const int64_t step_ns = now_ns - std::exchange(step.time_ns, now_ns);
  const uint32_t arrivals = socket.received_segments - before.received_segments;
  // One that has yet to read what came before a gap is not held up by it.
  const bool has_gap = socket.has_gap && socket.unread_bytes < kBytesToOverflow;
  const bool is_same_gap = has_gap && before.has_gap && socket.received_bytes == before.received_bytes;
  const Value was_silent_ns =
      std::exchange(silent_ns_, is_same_gap && arrivals == 0 ? silent_ns_ + step_ns : 0);
  const Value timeout_ns = 2 * socket.receiving_rtt_ns;

  step.segments += arrivals;
  if (has_gap && !is_same_gap) ++step.gaps;
  if (has_gap && !shows_a_queue(socket.receiving_rtt_ns, socket.least_rtt_ns)) {
    step.lost_ns += is_same_gap ? step_ns : std::min(step_ns, kCloseLookNs);
  } else if (silent_ns_ > timeout_ns) {
    // All of a silence counts, once it is too long for a busy link.
    step.lost_ns += was_silent_ns > timeout_ns ? step_ns : silent_ns_ + kCloseLookNs;
  }
  if (socket.early_segments != before.early_segments) stirred_ns_ = now_ns;
  steps_.push_back(step);
  while (steps_.size() > 2 && now_ns - steps_.front().time_ns > kLossMemoryNs) steps_.pop_front();
}

std::optional<Symptom> GapWatch::symptom(bool is_client) const {
  // Half of what counts at a sender, since many gaps go unseen.
  constexpr Value kLeastGapsPercent = 1;
  constexpr Value kGapsToKeepLosing = 3;
  constexpr int64_t kStandingGapNs = 2 * kSecond;
  const Step& first = steps_.front();
  const Step& last = steps_.back();
  const Value watched_ns = last.time_ns - first.time_ns;
  const Symptom found{.kind = SocketTrouble::gaps,
                      .age_ns = std::max(watched_ns, silent_ns_),
                      .lost_ns = std::min(lost_ns(), watched_ns),
                      .retransmits = std::max<Value>(last.gaps - first.gaps, 1),
                      .segments = last.segments - first.segments,
                      .watched_ns = watched_ns};
  const bool keeps_on =
      found.retransmits >= kGapsToKeepLosing && found.retransmits * 100 >= found.segments * kLeastGapsPercent;
  // A server's client may simply have gone.
  const bool stands = is_client && silent_ns_ >= kStandingGapNs;
  return (keeps_on || stands) && found.loses_much_time() ? std::optional(found) : std::nullopt;
}

}  // namespace kerntop
