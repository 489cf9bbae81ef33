#include "collectors/waits/answer_watch.hpp"

#include <algorithm>

namespace kerntop {
namespace {

// An endpoint that was seen to take some time is not called quick for this many times as long.
constexpr int64_t kSlowForTimes = 10;
constexpr int64_t kSlowAtMostNs = 600 * kSecond;
// A shorter wait is a quick answer on its way.
constexpr int64_t kQuickNs = 100 * kMillisecond;
// It must have been watched for this long before its last answer, and have been silent for as long since.
constexpr int64_t kConvincingNs = 2 * kSecond;
// A request that was sent longer after the last answer may be of quite another kind.
constexpr int64_t kLongestPauseNs = 10 * kSecond;

}  // namespace

void AnswerWatch::begin_tick(int64_t now_ns) {
  if (began_ns_ == 0) began_ns_ = now_ns;
  now_ns_ = now_ns;
  endpoints_.erase_if([&](const Endpoint& each) {
    return each.slow_if_answered_ns < now_ns && each.slow_until_ns < now_ns - kSlowAtMostNs;
  });
}

bool AnswerWatch::is_passed_over(const Request& request) const {
  return request.answered_ns > request.sent_ns + kConvincingNs &&
         request.answered_ns > now_ns_ - kConvincingNs;
}

bool AnswerWatch::has_stopped(const Request& request) {
  const int64_t age_ns = now_ns_ - request.sent_ns;
  if (age_ns < kQuickNs) return false;
  Endpoint& endpoint = endpoints_[request.endpoint];
  if (request.answered_ns > endpoint.seen_ns) endpoint.slow_until_ns = endpoint.slow_if_answered_ns;
  endpoint.seen_ns = now_ns_;
  endpoint.slow_if_answered_ns =
      std::max(endpoint.slow_if_answered_ns,
               now_ns_ + std::min(age_ns, kSlowAtMostNs / kSlowForTimes) * kSlowForTimes);
  const bool was_quick = request.answered_ns > std::max(began_ns_ + kConvincingNs, endpoint.slow_until_ns);
  return was_quick && age_ns >= kConvincingNs && now_ns_ - request.answered_ns >= kConvincingNs &&
         std::abs(request.sent_ns - request.answered_ns) < kLongestPauseNs;
}

}  // namespace kerntop
