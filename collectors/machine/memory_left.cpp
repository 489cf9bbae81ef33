#include "collectors/machine/memory_left.hpp"

#include <unistd.h>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "collectors/machine/figures.hpp"

namespace kerntop {
namespace {

std::string text_of(const std::string& path) { return MachineFigures::read_or_nothing(path.c_str()); }

}  // namespace

MemoryLeft::MemoryLeft() {
  for (const std::string& line : split(text_of("/proc/self/cgroup"), "\n")) {
    const bool v1 = line.find(":memory:") != std::string::npos;
    if ((!v1 && !line.starts_with("0::")) || line.find('/') == std::string::npos) continue;
    // The root counts too, since in a container it is the container's own group.
    for (std::string path = line.substr(line.find('/'));; path.resize(path.rfind('/'))) {
      const std::string folder = (v1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup") + path + "/memory.";
      if (access((folder + (v1 ? "limit_in_bytes" : "max")).c_str(), R_OK) == 0)
        groups_.push_back({path.empty() ? "/" : path, folder, v1});
      if (path.size() <= 1) break;
    }
  }
}

MemoryLeft::Reading MemoryLeft::read() const {
  Reading least;
  const std::string meminfo = text_of("/proc/meminfo");
  if (const auto available = number_after(meminfo, "MemAvailable:"))
    least = {(*available + number_after(meminfo, "SwapFree:").value_or(0)) * 1024, "on this machine"};
  for (const Group& group : groups_) {
    const auto number = [&](const char* file) { return number_after(text_of(group.folder + file), ""); };
    const auto limit = number(group.v1 ? "limit_in_bytes" : "max");
    int64_t left = limit ? *limit - number(group.v1 ? "usage_in_bytes" : "current").value_or(0) : INT64_MAX;
    // Reading a group's statistics is costly, so that is done only where they matter.
    if (left >= least.bytes) continue;
    const std::string statistics = text_of(group.folder + "stat");
    const auto counted = [&](const std::string& key) {
      return number_after(statistics, (group.v1 ? "total_" : "") + key).value_or(0);
    };
    left += counted("inactive_file ") + counted("active_file ") / 2;
    if (left < least.bytes) least = {std::max<int64_t>(left, 0), "in cgroup " + group.path};
  }
  return least;
}

}  // namespace kerntop
