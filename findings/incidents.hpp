#pragma once

#include <map>
#include <set>

#include "findings/findings.hpp"

namespace kerntop {

// A finding above a note that lasts or recurs, a deadlock, or something that happened at one moment.
struct Incident {
  int64_t began_ns = 0;  // since the epoch: when its finding says that it began
  int64_t last_seen_ns = 0;
  int64_t length_ns = 0;  // from then to the last frame that had it, by the frames' intervals
  Value lost_ns = 0;
  std::string sentence;  // of its worst frame so far
  Party culprit;
  Severity severity = Severity::note;
  size_t processes = 0;    // that were its victims, up to a limit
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
    std::pair<Harm, double> worst{Harm::maybe_standby, -1};
    std::set<int32_t> victims;
    int64_t seen_ns = 0;
    size_t seen_frames = 0;
    size_t last_frame = 0;
    int64_t gone_ns = 0;
    bool at_once = false;
    bool needs_lost_time = true;
    bool begun = false;
  };

  void note(const Finding& finding, const Frame& frame, size_t number);

  Findings findings_;
  std::map<uint64_t, Candidate> candidates_;
  size_t frames_ = 0;
};

// Such as "45.0s, with 12.3s lost by 3 processes".
std::string extent_of(const Incident& incident);

}  // namespace kerntop
