#include "collectors/sockets/tcp_alarms.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {

Value TcpAlarms::count_in(std::string_view netstat) {
  // Probes of a closed window are left out: they go on for as long as it does, and are no news.
  constexpr std::array<std::string_view, 3> kAlarms{"TCPTimeouts", "TCPFastRetrans", "TCPToZeroWindowAdv"};
  // TCP's names are on the first line, and their values on the second.
  const std::vector<std::string> lines = split(netstat, "\n");
  if (lines.size() < 2) return 0;
  const std::vector<std::string> names = split(lines[0], " ");
  const std::vector<std::string> values = split(lines[1], " ");
  Value sum = 0;
  for (size_t index = 0; index < std::min(names.size(), values.size()); ++index) {
    if (std::ranges::find(kAlarms, names[index]) != kAlarms.end())
      sum = saturating_sum(sum, std::strtoll(values[index].c_str(), nullptr, 10));
  }
  return sum;
}

bool TcpAlarms::have_gone_off(std::span<const int32_t> pids) {
  // Each read adds up some hundred counters over all CPUs.
  constexpr size_t kMostNamespaces = 8;
  constexpr size_t kMostProcesses = 64;
  std::vector<std::string> processes{"self"};
  std::ranges::transform(pids.first(std::min(pids.size(), kMostProcesses)), std::back_inserter(processes),
                         [](int32_t pid) { return std::to_string(pid); });
  std::map<uint32_t, Value> counts;
  bool has_grown = false;
  for (const std::string& process : processes) {
    const uint32_t netns = netns_of(process);
    if (netns == 0 || counts.contains(netns) || counts.size() == kMostNamespaces) continue;
    const Value count = counts[netns] =
        count_in(read_file(fmt::format("/proc/{}/net/netstat", process)).value_or(""));
    const auto before = counts_.find(netns);
    has_grown = has_grown || (before != counts_.end() && before->second != count);
  }
  counts_ = std::move(counts);
  return has_grown;
}

uint32_t netns_of(std::string_view process) {
  struct stat status {};
  return stat(fmt::format("/proc/{}/ns/net", process).c_str(), &status) == 0
             ? static_cast<uint32_t>(status.st_ino)
             : 0;
}

}  // namespace kerntop
