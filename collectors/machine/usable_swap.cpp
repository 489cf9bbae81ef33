#include "collectors/machine/usable_swap.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/handles.hpp"
#include "collectors/machine/figures.hpp"

namespace kerntop {
namespace {

std::optional<int64_t> cgroup_number(const std::string& folder, const char* file, const char* key = "") {
  return number_after(MachineFigures::read_or_nothing((folder + "/" + file).c_str()), key);
}

// Anonymous memory in that cgroup and below it that memory.swap.max or memory.min keeps from swap.
int64_t barred_from_swap(const std::string& folder, int& groups_left) {
  const std::optional<int64_t> protected_bytes = cgroup_number(folder, "memory.min");
  int64_t barred = 0;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
    std::error_code gone_too;
    if (entry->is_directory(gone_too) && --groups_left >= 0)
      barred += barred_from_swap(entry->path(), groups_left);
  }
  const std::optional<int64_t> limit = cgroup_number(folder, "memory.swap.max");
  if (!limit && protected_bytes.value_or(0) == 0) return barred;
  // Shared memory goes to swap too.
  const int64_t held = cgroup_number(folder, "memory.stat", "inactive_anon ").value_or(0) +
                       cgroup_number(folder, "memory.stat", "active_anon ").value_or(0);
  const int64_t room = limit ? *limit - cgroup_number(folder, "memory.swap.current").value_or(0) : held;
  return std::max({barred, held - std::max<int64_t>(room, 0), std::min(held, protected_bytes.value_or(0))});
}

}  // namespace

int64_t swappable_bytes(int64_t anon_bytes, const std::string& cgroup_mount) {
  constexpr int kMostGroups = 2000;
  const auto has = [&](const char* file) { return access((cgroup_mount + file).c_str(), F_OK) == 0; };
  // Version 1's limits do not bind the machine's own reclaim.
  if (has("/memory/memory.limit_in_bytes")) return anon_bytes;
  // The true root has no type, and a container's root has one.
  if (!has("/cgroup.controllers") || has("/cgroup.type")) return 0;
  int groups_left = kMostGroups;
  const int64_t barred = barred_from_swap(cgroup_mount, groups_left);
  return groups_left < 0 ? 0 : std::max<int64_t>(anon_bytes - barred, 0);
}

}  // namespace kerntop
