#include "collectors/tabs/sockets/listener_watch.hpp"

namespace kerntop {

void ListenerWatch::update(const Socket& socket, int64_t now_ns) {
  const Socket::Queue& queue = socket.queue;
  if (queue.head != socket_.queue.head) {
    head_since_ns_ = now_ns;
    if (socket_.queue.head != 0) moved_ns_ = now_ns;
  }
  if (2 * queue.length > queue.limit) crowded_ns_ = now_ns;
  if (!queue.is_full() || full_since_ns_ == 0) full_since_ns_ = queue.is_full() ? now_ns : 0;
  if (counted_ns_ == 0 || now_ns - counted_ns_ >= kTwoLooksNs) {
    dropped_ = counted_ns_ != 0 ? queue.drops - counted_drops_ : 0;
    dropped_in_ns_ = counted_ns_ != 0 ? now_ns - counted_ns_ : 0;
    counted_drops_ = queue.drops;
    counted_ns_ = now_ns;
  }
  socket_ = socket;
  now_ns_ = now_ns;
}

bool ListenerWatch::was_lately(int64_t time_ns) const {
  constexpr int64_t kLatelyNs = 3 * kTwoLooksNs;
  return time_ns != 0 && now_ns_ - time_ns < kLatelyNs;
}

std::optional<Symptom> ListenerWatch::symptom() const {
  const Socket::Queue& queue = socket_.queue;
  const Value age_ns = queue.head != 0 ? std::max(queue.head_age_ns, now_ns_ - head_since_ns_) : 0;
  // A listener also drops what a filter or a checksum refuses. A unix one makes its clients wait instead.
  const bool overflows = socket_.kind == Socket::Kind::tcp
                             ? dropped_ > 0 && was_lately(crowded_ns_)
                             : full_since_ns_ != 0 && now_ns_ - full_since_ns_ >= kTwoLooksNs;
  if (age_ns < kTwoLooksNs && !overflows) return std::nullopt;
  const bool moves = age_ns < kTwoLooksNs || was_lately(moved_ns_);
  return Symptom{.kind = moves ? SocketTrouble::slow_accept : SocketTrouble::unaccepted,
                 .age_ns = age_ns,
                 .dropped = dropped_,
                 .watched_ns = dropped_in_ns_};
}

}  // namespace kerntop
