#pragma once

#include <map>

#include "model/filter.hpp"

namespace kerntop {

// A stall with one cause and culprit that lasts or recurs, a deadlock, or an OOM kill.
struct Incident {
  int64_t began_ns = 0;  // since the epoch: the start of the first frame that had it
  int64_t last_seen_ns = 0;
  int64_t length_ns = 0;  // from the first frame that had it to the last, by their intervals
  Value lost_ns = 0;
  std::string sentence;    // of its worst frame so far
  size_t worst_frame = 0;  // counted from the first frame given
};

// Tells incidents from passing stalls, in frames that it is given in order.
class Incidents {
 public:
  // A stall is an incident once it has been seen for this long, in two frames or more, and has cost this
  // much.
  static constexpr int64_t kLeastSeenNs = 3 * kSecond;
  static constexpr Value kLeastLostNs = kSecond;
  // It is over, or forgotten, once it has been gone for this long and for two frames.
  static constexpr int64_t kGoneNs = 15 * kSecond;

  struct Change {
    bool ended;
    Incident incident;
  };

  std::vector<Change> add(const Frame& frame, const Filter& filter);
  // Those that have begun and not ended, the oldest first.
  [[nodiscard]] std::vector<Incident> open() const;

 private:
  struct Candidate {
    Incident incident;
    double worst_urgency = -1;
    int64_t seen_ns = 0;
    size_t seen_frames = 0;
    size_t last_frame = 0;
    int64_t gone_ns = 0;
    bool at_once = false;
    bool begun = false;
  };

  std::map<uint64_t, Candidate> candidates_;
  size_t frames_ = 0;
};

// Such as "45.0s, with 12.3s lost".
std::string extent_of(const Incident& incident);

}  // namespace kerntop
