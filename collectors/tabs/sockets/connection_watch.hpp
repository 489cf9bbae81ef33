#pragma once

#include <deque>

#include "collectors/tabs/sockets/gap_watch.hpp"

namespace kerntop {

// Judges one TCP connection from a run of looks at it.
class ConnectionWatch {
 public:
  ConnectionWatch() = default;
  ConnectionWatch(Socket socket, int64_t now_ns);

  void update(const Socket& socket, int64_t now_ns);
  // A look at the other end, where that is on this machine.
  void update_reader(const Socket& reader, int64_t now_ns);
  // The other end has been closed, so its unread bytes no longer explain a silence.
  void lose_reader() { reader_overflows_ = false; }

  [[nodiscard]] std::optional<Symptom> symptom() const;
  // The time that it has lost, or is losing, to retransmission.
  [[nodiscard]] Value lost_ns() const;
  [[nodiscard]] bool wants_close_looks() const;
  // Whether it has shown no sign for so long that it need not be watched.
  [[nodiscard]] bool is_well() const;
  [[nodiscard]] const Socket& socket() const { return socket_; }
  [[nodiscard]] int64_t looked_ns() const { return now_ns_; }

 private:
  // The totals at a look that found progress.
  struct Step {
    int64_t time_ns = 0;
    Value lost_ns = 0;
    Value recoveries = 0;
    uint32_t retransmits = 0;
    uint32_t segments = 0;
  };

  // Something that moves in fits and starts.
  struct Rhythm {
    int64_t moved_ns = 0;
    int64_t longest_pause_ns = 0;

    void move(int64_t now_ns);
    [[nodiscard]] bool has_stopped(int64_t now_ns, int64_t least_ns) const;
  };

  void note_progress(const Socket& socket, int64_t now_ns);
  [[nodiscard]] std::optional<Symptom> stall() const;
  [[nodiscard]] std::optional<Symptom> loss() const;

  Socket socket_;
  int64_t now_ns_ = 0;
  int64_t troubled_ns_ = 0;  // when it last showed a sign
  int64_t resent_ns_ = 0;    // when it last retransmitted, or 0
  bool has_lossy_past_ = false;
  Value silent_ns_ = 0;  // with bytes in flight, since the last progress
  std::deque<Step> steps_;
  Rhythm flow_;
  std::optional<Rhythm> reader_;
  Value read_bytes_ = 0;
  bool reader_overflows_ = false;
  std::optional<GapWatch> gaps_;  // once a segment has come out of order
};

}  // namespace kerntop
