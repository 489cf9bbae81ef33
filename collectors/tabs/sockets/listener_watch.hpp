#pragma once

#include "collectors/tabs/sockets/trouble.hpp"

namespace kerntop {

// Judges one listener from a run of looks at it.
class ListenerWatch {
 public:
  void update(const Socket& socket, int64_t now_ns);
  [[nodiscard]] std::optional<Symptom> symptom() const;
  [[nodiscard]] const Socket& socket() const { return socket_; }

 private:
  [[nodiscard]] bool was_lately(int64_t time_ns) const;

  Socket socket_;
  int64_t now_ns_ = 0;
  int64_t head_since_ns_ = 0;
  // Each of these is 0 until it happens.
  int64_t moved_ns_ = 0;
  int64_t crowded_ns_ = 0;
  int64_t full_since_ns_ = 0;
  // The drops between two looks that were at least kTwoLooksNs apart, and what the next count starts from.
  Value dropped_ = 0;
  int64_t dropped_in_ns_ = 0;
  uint32_t counted_drops_ = 0;
  int64_t counted_ns_ = 0;
};

}  // namespace kerntop
