#pragma once

#include "base/flat_map.hpp"
#include "base/units.hpp"

namespace kerntop {

// Tells a pipe or socket that has stopped from one that is only slow, by watching its reader from tick to
// tick.
class FlowWatch {
 public:
  struct Sighting {
    uint64_t channel = 0;
    uint64_t progress = 0;  // changes when the reader takes something
    bool is_full = false;   // the wait is for room, not for a reply
    int64_t waiting_since_ns = 0;
  };
  struct Verdict {
    bool has_stopped = false;
    int64_t still_since_ns = 0;  // the reader has taken nothing since, as far as is known
  };

  // All sightings of one tick carry the same time.
  Verdict judge(const Sighting& sighting, int64_t now_ns);
  // The reader has caught up.
  void note_drained(uint64_t channel);
  void forget_old(int64_t now_ns);

 private:
  struct Channel {
    uint64_t progress = 0;
    int64_t first_seen_ns = 0;  // with that progress; 0 while drained
    int64_t last_seen_ns = 0;
    bool has_moved = false;
  };

  FlatMap<Channel> channels_;
};

}  // namespace kerntop
