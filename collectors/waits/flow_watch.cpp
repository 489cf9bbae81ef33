#include "collectors/waits/flow_watch.hpp"

#include <algorithm>

namespace kerntop {

FlowWatch::Verdict FlowWatch::judge(const Sighting& sighting, int64_t now_ns) {
  constexpr int64_t kReplyPatienceNs = 100 * kMillisecond;
  // A reader works through a buffer between two reads, and one that has been seen to read again gets longer.
  constexpr int64_t kRoomPatienceNs = kSecond;
  constexpr int64_t kMovingPatienceNs = 5 * kSecond;

  const auto [channel, is_new] = channels_.insert(sighting.channel);
  if (is_new || channel->first_seen_ns == 0 || channel->progress != sighting.progress)
    *channel = {sighting.progress, now_ns, now_ns, !is_new};
  channel->last_seen_ns = now_ns;
  const int64_t since = channel->has_moved ? channel->first_seen_ns
                                           : std::min(channel->first_seen_ns, sighting.waiting_since_ns);
  if (!sighting.is_full)
    return {now_ns - channel->first_seen_ns >= kReplyPatienceNs / 2 && now_ns - since >= kReplyPatienceNs,
            since};
  return {now_ns > channel->first_seen_ns &&
              now_ns - since >= (channel->has_moved ? kMovingPatienceNs : kRoomPatienceNs),
          since};
}

void FlowWatch::note_drained(uint64_t channel) {
  if (Channel* known = channels_.find(channel)) known->first_seen_ns = 0;
}

void FlowWatch::forget_old(int64_t now_ns) {
  constexpr int64_t kRememberedNs = 60 * kSecond;
  int64_t latest_ns = 0;
  channels_.for_each([&](uint64_t /*key*/, const Channel& channel) {
    latest_ns = std::max(latest_ns, channel.last_seen_ns);
  });
  // However long the interval is, what the last sighting saw is kept.
  const int64_t horizon_ns = std::min(latest_ns, now_ns - kRememberedNs);
  channels_.erase_if([&](const Channel& channel) { return channel.last_seen_ns < horizon_ns; });
}

}  // namespace kerntop
