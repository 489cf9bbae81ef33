#pragma once

#include "findings/finding.hpp"

// The hooks and the kernel's log both tell of OOM kills, and what they tell of one is one finding.
namespace kerntop::kills {

inline constexpr const char* kConfirmation = "dmesg -T | grep -i -e oom-kill -e 'killed process'";
// A kill that only follows another, under memory.oom.group, ranks below it.
inline constexpr double kFollowerSize = 0.5;

// The kills of a group go by the pid of its first.
inline uint64_t id_of(uint64_t pid) { return mix(hash_text(name_of(FindingKind::oom_kill)), pid); }

// `cgroup` is the one that sets the limit, if that is known.
inline Party what_ran_out(std::string_view constraint, const std::string& cgroup) {
  if (constraint == "memory.max") return Party::of({Culprit::Kind::memory_max}, cgroup);
  if (constraint == "cpuset") return Party::thing(CulpritType::limit, "cpuset.mems", cgroup);
  if (constraint == "mempolicy") return Party::thing(CulpritType::limit, "a NUMA memory policy");
  return constraint == "machine" ? Party::thing(CulpritType::limit, "the machine's memory") : Party();
}

}  // namespace kerntop::kills
