#include "collectors/tabs/sockets/connection_watch.hpp"

#include <utility>

namespace kerntop {
namespace {

using Obstacle = Socket::Obstacle;

// One lost SYN costs a second, and is no more than a loss.
constexpr int64_t kNoReplyNs = 2 * kSecond;
// A slow reader keeps a window closed for long, but is seen to read. A remote one is not, and gets longer.
constexpr int64_t kIdleReaderNs = 2 * kTwoLooksNs;
constexpr int64_t kRemoteWindowNs = 10 * kSecond;
// What has paused before has stopped only after this many times its longest pause.
constexpr int64_t kPausesToStop = 3;
// Its pauses are remembered for this long after the last.
constexpr int64_t kPauseMemoryNs = 30 * kSecond;
constexpr int64_t kQuietAfterNs = 3 * kSecond;

// Congestion control causes some loss on purpose. These are beyond it.
constexpr Value kLossyPercent = 2;
constexpr Value kRecoveriesToKeepLosing = 3;
constexpr Value kRetransmitsForAPast = 5;

bool is_lossy(Value retransmits, Value segments) { return retransmits * 100 >= segments * kLossyPercent; }

}  // namespace

void ConnectionWatch::Rhythm::move(int64_t now_ns) {
  longest_pause_ns = std::max(longest_pause_ns, now_ns - std::exchange(moved_ns, now_ns));
}

bool ConnectionWatch::Rhythm::has_stopped(int64_t now_ns, int64_t least_ns) const {
  return now_ns - moved_ns >= std::max(least_ns, std::min(kPausesToStop * longest_pause_ns, kPauseMemoryNs));
}

ConnectionWatch::ConnectionWatch(Socket socket, int64_t now_ns)
    : socket_(std::move(socket)),
      now_ns_(now_ns),
      troubled_ns_(now_ns),
      has_lossy_past_(socket_.retransmits >= kRetransmitsForAPast &&
                      is_lossy(socket_.retransmits, socket_.segments)),
      steps_{{now_ns, 0, 0, socket_.retransmits, socket_.segments}},
      flow_{now_ns - socket_.obstacle_ns} {
  if (socket_.recovering || has_lossy_past_) resent_ns_ = now_ns;
  if (socket_.early_segments != 0) gaps_.emplace(now_ns);
}

// A silence counts once it has ended, so that a peer that is gone for good is not taken for a lossy one.
void ConnectionWatch::note_progress(const Socket& socket, int64_t now_ns) {
  const int64_t step_ns = std::min(now_ns - now_ns_, kCloseLookNs);
  const Step step = steps_.back();
  Value lost = 0;
  if (socket.retransmits != step.retransmits && silent_ns_ > 2 * socket.rtt_ns) {
    lost = silent_ns_ + step_ns;
  } else if (socket.recovering && !shows_a_queue(socket.rtt_ns, socket.least_rtt_ns)) {
    lost = step_ns;
  }
  steps_.push_back({now_ns, step.lost_ns + lost, step.recoveries + (lost > 0 ? 1 : 0), socket.retransmits,
                    socket.segments});
  silent_ns_ = 0;
}

void ConnectionWatch::update(const Socket& socket, int64_t now_ns) {
  if (socket.delivered != socket_.delivered) {
    note_progress(socket, now_ns);
    flow_.move(now_ns);
  } else if (socket.in_flight && socket_.in_flight && socket.obstacle != Obstacle::closed_window) {
    silent_ns_ += now_ns - now_ns_;
  }
  // To have nothing to send is no pause.
  if (socket.queued_bytes == 0 && socket.obstacle == Obstacle::none) flow_.moved_ns = now_ns;
  if (socket.retransmits != socket_.retransmits) resent_ns_ = troubled_ns_ = now_ns;
  if (socket.early_segments != socket_.early_segments) {
    if (!gaps_) gaps_.emplace(now_ns_);
    troubled_ns_ = now_ns;
  }
  if (gaps_) gaps_->update(socket_, socket, now_ns);
  if (socket.obstacle != Obstacle::none || socket.has_gap) troubled_ns_ = now_ns;
  while (steps_.size() > 1 && now_ns - steps_.front().time_ns > kLossMemoryNs) steps_.pop_front();
  socket_ = socket;
  now_ns_ = now_ns;
}

void ConnectionWatch::update_reader(const Socket& reader, int64_t now_ns) {
  const Value read_bytes = reader.received_bytes - reader.unread_bytes;
  if (!reader_) {
    reader_ = Rhythm{now_ns};
  } else if (reader.unread_bytes == 0) {
    reader_->moved_ns = now_ns;
  } else if (read_bytes != read_bytes_) {
    reader_->move(now_ns);
  }
  read_bytes_ = read_bytes;
  reader_overflows_ = reader.unread_bytes >= kBytesToOverflow;
}

std::optional<Symptom> ConnectionWatch::stall() const {
  const Value age_ns = std::max(socket_.obstacle_ns, now_ns_ - flow_.moved_ns);
  if (socket_.obstacle == Obstacle::none || age_ns < kNoReplyNs) return std::nullopt;
  if (socket_.phase == Socket::Phase::connecting) return Symptom{SocketTrouble::connect, age_ns};
  if (socket_.obstacle == Obstacle::no_acknowledgement && !reader_overflows_)
    return Symptom{SocketTrouble::unacknowledged, age_ns};
  const bool has_stopped =
      reader_ ? reader_->has_stopped(now_ns_, kIdleReaderNs) : flow_.has_stopped(now_ns_, kRemoteWindowNs);
  return has_stopped ? std::optional(Symptom{SocketTrouble::closed_window, age_ns}) : std::nullopt;
}

std::optional<Symptom> ConnectionWatch::loss() const {
  if (reader_overflows_) return std::nullopt;
  const Step& first = steps_.front();
  const Step& last = steps_.back();
  const Symptom found{.kind = SocketTrouble::loss,
                      .age_ns = now_ns_ - first.time_ns,
                      .lost_ns = std::min(lost_ns(), now_ns_ - first.time_ns),
                      .retransmits = socket_.retransmits - first.retransmits,
                      .segments = socket_.segments - first.segments,
                      .watched_ns = now_ns_ - first.time_ns};
  const bool keeps_on = last.recoveries - first.recoveries >= (has_lossy_past_ ? 1 : kRecoveriesToKeepLosing);
  const bool holds = keeps_on && found.loses_much_time() && found.retransmits > 0 &&
                     is_lossy(found.retransmits, found.segments);
  return holds ? std::optional(found) : std::nullopt;
}

std::optional<Symptom> ConnectionWatch::symptom() const {
  // Heavy loss has long silences, and the story should not change with each.
  constexpr int64_t kLongestLossNs = 5 * kSecond;
  const std::optional<Symptom> stalled = stall();
  const std::optional<Symptom> lossy = loss();
  if (!stalled) return lossy || !gaps_ ? lossy : gaps_->symptom(!socket_.accepted);
  return lossy && stalled->kind == SocketTrouble::unacknowledged && stalled->age_ns < kLongestLossNs
             ? lossy
             : stalled;
}

Value ConnectionWatch::lost_ns() const {
  const bool is_losing = socket_.obstacle == Obstacle::no_acknowledgement;
  return steps_.back().lost_ns - steps_.front().lost_ns + (is_losing ? silent_ns_ : 0) +
         (gaps_ ? gaps_->lost_ns() : 0);
}

bool ConnectionWatch::wants_close_looks() const {
  if (socket_.phase == Socket::Phase::connecting) return socket_.obstacle_ns < kNoReplyNs;
  if (gaps_ && now_ns_ - gaps_->stirred_ns() < kQuietAfterNs) return true;
  return resent_ns_ != 0 && now_ns_ - resent_ns_ < kQuietAfterNs && now_ns_ - flow_.moved_ns < kLossMemoryNs;
}

bool ConnectionWatch::is_well() const {
  const int64_t memory_ns = reader_ ? kPauseMemoryNs : lost_ns() > 0 ? kLossMemoryNs : kQuietAfterNs;
  return now_ns_ - troubled_ns_ > memory_ns;
}

}  // namespace kerntop
