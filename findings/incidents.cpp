#include "findings/incidents.hpp"

#include <fmt/core.h>

#include <utility>

namespace kerntop {

void Incidents::note(const Finding& finding, const Frame& frame, size_t number) {
  constexpr size_t kMostCounted = 10'000;
  const auto [place, created] = candidates_.try_emplace(finding.id);
  Candidate& candidate = place->second;
  Incident& incident = candidate.incident;
  candidate.last_frame = number;
  ++candidate.seen_frames;
  candidate.seen_ns = saturating_sum(candidate.seen_ns, frame.interval_ns);
  const int64_t since_last_ns = saturating_sum(std::exchange(candidate.gone_ns, 0), frame.interval_ns);
  if (created) incident.began_ns = incident.last_seen_ns = finding.since_ns;
  if (!finding.is_momentary()) {
    incident.length_ns = created ? std::max<int64_t>(frame.time_ns - finding.since_ns, 0)
                                 : saturating_sum(incident.length_ns, since_last_ns);
    incident.last_seen_ns = frame.time_ns;
  }
  incident.lost_ns = saturating_sum(incident.lost_ns, std::max<Value>(finding.lost_ns, 0));
  for (const Party& victim : finding.victims) {
    if (victim.pid != 0 && candidate.victims.size() < kMostCounted) candidate.victims.insert(victim.pid);
  }
  incident.processes = candidate.victims.size();
  candidate.at_once = candidate.at_once || finding.is_momentary() || finding.kind == FindingKind::deadlock;
  candidate.needs_lost_time = finding.kind == FindingKind::stall;
  const std::pair urgency(finding.harm, weight_of(finding));
  if (urgency <= candidate.worst) return;
  candidate.worst = urgency;
  incident.sentence = finding.sentence;
  incident.culprit = finding.culprit;
  incident.severity = finding.severity();
  incident.worst_frame = number;
}

std::vector<Incidents::Change> Incidents::add(const Frame& frame, const Filter& filter) {
  const size_t number = frames_++;
  const Report report = findings_.next(frame, filter);
  for (const Finding& finding : report.findings) {
    if (finding.severity() > Severity::note) note(finding, frame, number);
  }

  std::vector<Change> changes;
  for (auto place = candidates_.begin(); place != candidates_.end();) {
    Candidate& candidate = place->second;
    if (candidate.last_frame != number)
      candidate.gone_ns = saturating_sum(candidate.gone_ns, frame.interval_ns);
    const bool lasts = candidate.seen_frames >= 2 && candidate.seen_ns >= kLeastSeenNs &&
                       (candidate.incident.lost_ns >= kLeastLostNs || !candidate.needs_lost_time);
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
  return fmt::format("{}, with {} lost{}", format_duration(incident.length_ns),
                     format_duration(incident.lost_ns),
                     incident.processes > 1 ? fmt::format(" by {} processes", incident.processes) : "");
}

}  // namespace kerntop
