#include "model/incidents.hpp"

#include <fmt/core.h>

#include <utility>

#include "model/headline.hpp"

namespace kerntop {

std::vector<Incidents::Change> Incidents::add(const Frame& frame, const Filter& filter) {
  const size_t number = frames_++;
  for (const Finding& finding : findings(frame, filter)) {
    const auto [place, created] = candidates_.try_emplace(finding.identity);
    Candidate& candidate = place->second;
    Incident& incident = candidate.incident;
    if (created) incident.began_ns = std::max<int64_t>(frame.time_ns - frame.interval_ns, 0);
    if (std::exchange(candidate.last_frame, number) != number || created) {
      ++candidate.seen_frames;
      candidate.seen_ns = saturating_sum(candidate.seen_ns, frame.interval_ns);
      incident.length_ns = saturating_sum(
          incident.length_ns, saturating_sum(std::exchange(candidate.gone_ns, 0), frame.interval_ns));
      incident.last_seen_ns = frame.time_ns;
    }
    incident.lost_ns = saturating_sum(incident.lost_ns, std::max<Value>(finding.lost_ns, 0));
    candidate.at_once = candidate.at_once || finding.incident_at_once;
    if (finding.urgency <= candidate.worst_urgency) continue;
    candidate.worst_urgency = finding.urgency;
    incident.sentence = finding.sentence;
    incident.worst_frame = number;
  }

  std::vector<Change> changes;
  for (auto place = candidates_.begin(); place != candidates_.end();) {
    Candidate& candidate = place->second;
    if (candidate.last_frame != number)
      candidate.gone_ns = saturating_sum(candidate.gone_ns, frame.interval_ns);
    const bool lasts = candidate.seen_frames >= 2 && candidate.seen_ns >= kLeastSeenNs &&
                       candidate.incident.lost_ns >= kLeastLostNs;
    if ((lasts || candidate.at_once) && !std::exchange(candidate.begun, true))
      changes.push_back({false, candidate.incident});
    const bool over = candidate.gone_ns >= kGoneNs && number - candidate.last_frame >= 2;
    if (over && candidate.begun) changes.push_back({true, candidate.incident});
    place = over ? candidates_.erase(place) : std::next(place);
  }
  return changes;
}

std::vector<Incident> Incidents::open() const {
  std::vector<Incident> all;
  for (const auto& [identity, candidate] : candidates_) {
    if (candidate.begun) all.push_back(candidate.incident);
  }
  std::stable_sort(all.begin(), all.end(), [](const Incident& left, const Incident& right) {
    return left.began_ns < right.began_ns;
  });
  return all;
}

std::string extent_of(const Incident& incident) {
  return fmt::format("{}, with {} lost", format_duration(incident.length_ns),
                     format_duration(incident.lost_ns));
}

}  // namespace kerntop
