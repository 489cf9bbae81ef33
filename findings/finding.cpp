#include "findings/finding.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace kerntop {

std::span<const char* const> finding_kind_names() {
  static constexpr std::array kNames{"stall",    "hang",      "deadlock",   "network",    "exhausted",
                                     "oom_kill", "crash",     "crash_loop", "fork_storm", "hung_task",
                                     "io_error", "read_only", "leak",       "busy",       "gc"};
  return kNames;
}

const char* name_of(FindingKind kind) { return finding_kind_names()[static_cast<size_t>(kind)]; }

const char* name_of(Severity severity) {
  constexpr std::array kNames{"note", "warning", "critical"};
  return kNames.at(static_cast<size_t>(severity));
}

Party Party::of(const Culprit& culprit, std::string cgroup) {
  if (!culprit.is_known()) return {.cgroup = std::move(cgroup)};
  return thing(culprit.type(), culprit.subject.empty() ? culprit.words() : culprit.subject,
               std::move(cgroup));
}

std::string Party::words(const std::string& remark) const {
  std::vector<std::string> remarks{container, remark};
  std::erase(remarks, "");
  return name + (pid != 0 ? fmt::format(" {}", pid) : "") +
         (remarks.empty() ? "" : " (" + join(remarks, ", ") + ")");
}

Severity Finding::severity() const {
  return harm >= Harm::stops ? Severity::critical : harm >= Harm::past ? Severity::warning : Severity::note;
}

void Finding::add_victim(const Party& victim) {
  // A storm of short commands must not make a frame grow by the square.
  constexpr size_t kMostVictims = 1000;
  if (victims.size() < kMostVictims && std::ranges::find(victims, victim) == victims.end())
    victims.push_back(victim);
}

}  // namespace kerntop
