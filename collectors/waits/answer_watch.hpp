#pragma once

#include "base/flat_map.hpp"
#include "base/units.hpp"

namespace kerntop {

// Tells an endpoint that answered quickly and has stopped from one that always takes its time, as for a long
// poll. It is shown each request that is found unanswered at a tick.
class AnswerWatch {
 public:
  struct Request {
    uint64_t endpoint = 0;
    int64_t sent_ns = 0;
    int64_t answered_ns = 0;  // the endpoint's latest answer to anybody, or 0
  };

  void begin_tick(int64_t now_ns);
  bool has_stopped(const Request& request);
  // Whether others get their answers while this one waits.
  [[nodiscard]] bool is_passed_over(const Request& request) const;

 private:
  struct Endpoint {
    int64_t seen_ns = 0;
    // It is not called quick until then, if the requests that were last seen have been answered after all.
    int64_t slow_if_answered_ns = 0;
    int64_t slow_until_ns = 0;
  };

  FlatMap<Endpoint> endpoints_;
  int64_t began_ns_ = 0;
  int64_t now_ns_ = 0;
};

}  // namespace kerntop
