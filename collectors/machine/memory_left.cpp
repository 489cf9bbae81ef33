#include "collectors/machine/memory_left.hpp"

#include <unistd.h>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "collectors/machine/figures.hpp"
#include "collectors/machine/usable_swap.hpp"

namespace kerntop {
namespace {

std::string text_of(const std::string& path) { return MachineFigures::read_or_nothing(path.c_str()); }

int64_t meminfo_bytes(const std::string& meminfo, const char* key) {
  return number_after(meminfo, key).value_or(0) * 1024;
}

}  // namespace

MemoryLeft::MemoryLeft(std::string root)
    : root_(std::move(root)),
      refuses_overcommit_(text_of(root_ + "/proc/sys/vm/overcommit_memory").starts_with('2')) {
  for (const std::string& line : split(text_of(root_ + "/proc/self/cgroup"), "\n")) {
    const bool v1 = line.find(":memory:") != std::string::npos;
    if ((!v1 && !line.starts_with("0::")) || line.find('/') == std::string::npos) continue;
    const std::string mount = root_ + (v1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup");
    // The root counts too, since in a container it is the container's own group.
    for (std::string path = line.substr(line.find('/'));; path.resize(path.rfind('/'))) {
      const std::string folder = mount + path + "/memory.";
      if (access((folder + (v1 ? "limit_in_bytes" : "max")).c_str(), R_OK) == 0)
        groups_.push_back({path.empty() ? "/" : path, folder, v1});
      if (path.size() <= 1) break;
    }
  }
}

int64_t MemoryLeft::gain_by_swapping(const std::string& meminfo) const {
  // Finding out takes a walk through all cgroups.
  constexpr int64_t kValidNs = 10 * kSecond;
  const int64_t free_swap = meminfo_bytes(meminfo, "SwapFree:");
  if (free_swap == 0) return 0;
  if (monotonic_ns() >= swappable_until_ns_) {
    swappable_bytes_ =
        swappable_bytes(meminfo_bytes(meminfo, "Active(anon):") + meminfo_bytes(meminfo, "Inactive(anon):"),
                        root_ + "/sys/fs/cgroup");
    swappable_until_ns_ = monotonic_ns() + kValidNs;
  }
  // Swap may be compressed memory, which gives back only a part of what it takes in.
  return std::min<int64_t>(free_swap, swappable_bytes_) / 2;
}

MemoryLeft::Reading MemoryLeft::on_machine() const {
  // With this much, the usual budget needs no swap.
  constexpr int64_t kPlentyBytes = int64_t{512} << 20U;
  const std::string meminfo = text_of(root_ + "/proc/meminfo");
  if (!number_after(meminfo, "MemAvailable:")) return {};
  int64_t left = meminfo_bytes(meminfo, "MemAvailable:");
  if (left < kPlentyBytes) left = std::min(left + gain_by_swapping(meminfo), kPlentyBytes);
  const int64_t uncommitted =
      meminfo_bytes(meminfo, "CommitLimit:") - meminfo_bytes(meminfo, "Committed_AS:");
  if (refuses_overcommit_ && uncommitted < left)
    return {std::max<int64_t>(uncommitted, 0), "on this machine, below its CommitLimit"};
  return {left, "on this machine"};
}

MemoryLeft::Reading MemoryLeft::read() const {
  Reading least = on_machine();
  for (const Group& group : groups_) {
    const auto number = [&](const char* file) { return number_after(text_of(group.folder + file), ""); };
    const int64_t most = number(group.v1 ? "limit_in_bytes" : "max").value_or(INT64_MAX);
    // Above memory.high nothing is killed, but all of the cgroup's tasks are put to sleep.
    const int64_t high = group.v1 ? INT64_MAX : number("high").value_or(INT64_MAX);
    if (std::min(most, high) == INT64_MAX) continue;
    int64_t left = std::min(most, high) - number(group.v1 ? "usage_in_bytes" : "current").value_or(0);
    // Reading a group's statistics is costly, so that is done only where they matter.
    if (left >= least.bytes) continue;
    const std::string statistics = text_of(group.folder + "stat");
    const auto counted = [&](const std::string& key) {
      return number_after(statistics, (group.v1 ? "total_" : "") + key).value_or(0);
    };
    left += counted("inactive_file ") + counted("active_file ") / 2;
    if (left < least.bytes)
      least = {std::max<int64_t>(left, 0),
               "in cgroup " + group.path + (high < most ? ", below its memory.high" : "")};
  }
  return least;
}

}  // namespace kerntop
