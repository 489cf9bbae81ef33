#include "collectors/machine/figures.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

// The columns of /proc/stat. A guest's time is in `user` and `nice` too.
enum CpuState : size_t { kUserTime, kNice, kSystem, kIdle, kIowait, kIrq, kSoftirq, kSteal, kCpuStates };

FieldValue known(std::optional<int64_t> value) { return value ? FieldValue(*value) : FieldValue(); }

void add_memory(const std::string& meminfo, std::vector<Field>& fields) {
  const auto bytes = [&](const char* key) {
    const auto kilobytes = number_after(meminfo, key);
    return kilobytes ? std::optional(*kilobytes * 1024) : std::nullopt;
  };
  fields.push_back({"memory_bytes", known(bytes("MemTotal:"))});
  fields.push_back({"available_bytes", known(bytes("MemAvailable:"))});
  fields.push_back({"swap_used_bytes", bytes("SwapTotal:").value_or(0) - bytes("SwapFree:").value_or(0)});
}

// JSON nests the names that have a double underscore.
void add_memory_parts(const MemoryParts& parts, std::vector<Field>& fields) {
  for (size_t part = 0; part < MemoryParts::kParts; ++part) {
    fields.push_back({fmt::format("memory__{}_bytes", MemoryParts::kIds.at(part)),
                      parts.total() > 0 ? FieldValue(parts[part]) : FieldValue()});
  }
}

FieldValue pressure_percent(const std::string& text) {
  constexpr std::string_view kLead = "some avg10=";
  return text.starts_with(kLead) ? FieldValue(int64_t{std::lround(std::strtod(&text[kLead.size()], nullptr))})
                                 : FieldValue();
}

}  // namespace

std::string MachineFigures::read_or_nothing(const char* path) {
  try {
    return read_file(path).value_or("");
  } catch (const Failure&) {
    // Without a descriptor to spare, the frame goes on with its tabs alone.
    return {};
  }
}

int64_t MachineFigures::threads_in(const std::string& loadavg) {
  return number_after(loadavg.substr(loadavg.find('/') + 1), "").value_or(0);
}

void MachineFigures::add_cpu_times(std::vector<Field>& fields) {
  const std::string statistics = read_("/proc/stat");
  switches_ = number_after(statistics, "ctxt ").value_or(0);
  int64_t cpus = 0;
  for (size_t at = 0; (at = statistics.find("\ncpu", at + 1)) != std::string::npos;) ++cpus;
  fields.push_back({"cpus", cpus > 0 ? FieldValue(cpus) : FieldValue()});

  std::vector<int64_t> ticks;
  for (const std::string& word : split(std::string_view(statistics).substr(0, statistics.find('\n')), "cpu "))
    ticks.push_back(number_after(word, "").value_or(0));
  const bool comparable = ticks.size() >= kCpuStates && cpu_ticks_.size() == ticks.size();
  const auto add = [&](const char* name, std::initializer_list<CpuState> states) {
    if (!comparable) return fields.push_back({name, {}});
    int64_t spent = 0;
    // The kernel's count of iowait can fall.
    for (const CpuState state : states) spent += std::max<int64_t>(ticks[state] - cpu_ticks_[state], 0);
    fields.push_back({name, spent * (kSecond / sysconf(_SC_CLK_TCK))});
  };
  add("user_ns", {kUserTime, kNice});
  add("system_ns", {kSystem});
  add("irq_ns", {kIrq, kSoftirq});
  add("steal_ns", {kSteal});
  add("iowait_ns", {kIowait});
  cpu_ticks_ = std::move(ticks);
  add_each_cpu(statistics, fields);
}

void MachineFigures::add_each_cpu(const std::string& statistics, std::vector<Field>& fields) {
  // A recording's list holds no more.
  constexpr size_t kMostCpus = 1024;
  std::vector<CpuTicks> now;
  for (size_t at = 0;
       now.size() < kMostCpus && (at = statistics.find("\ncpu", at + 1)) != std::string::npos;) {
    const std::vector<std::string> words =
        split(std::string_view(statistics).substr(at + 1, statistics.find('\n', at + 1) - at - 1), " ");
    CpuTicks& cpu = now.emplace_back();
    for (size_t state = 0; state < kCpuStates && state + 1 < words.size(); ++state)
      (state == kIdle || state == kIowait ? cpu.idle : cpu.busy) +=
          number_after(words[state + 1], "").value_or(0);
  }
  std::vector<int64_t> percents;
  for (size_t cpu = 0; cpu < now.size() && now.size() == each_cpu_.size(); ++cpu) {
    const int64_t busy = std::max<int64_t>(now[cpu].busy - each_cpu_[cpu].busy, 0);
    percents.push_back(
        100 * busy / std::max<int64_t>(busy + std::max<int64_t>(now[cpu].idle - each_cpu_[cpu].idle, 0), 1));
  }
  each_cpu_ = std::move(now);
  fields.push_back({"cpu_busy_percents", std::move(percents)});
}

// A disk is listed before its partitions, none of which can be busier.
void MachineFigures::add_busiest_disk(std::vector<Field>& fields) {
  constexpr size_t kName = 2;
  constexpr size_t kBusyMs = 12;
  std::map<std::string, int64_t> now;
  FieldValue busiest;
  int64_t most_ms = 0;
  for (const std::string& line : split(read_("/proc/diskstats"), "\n")) {
    const std::vector<std::string> words = split(line, " ");
    if (words.size() <= kBusyMs) continue;
    const int64_t busy_ms = now[words[kName]] = number_after(words[kBusyMs], "").value_or(0);
    const auto before = disk_busy_ms_.find(words[kName]);
    if (before == disk_busy_ms_.end() || busy_ms - before->second <= most_ms) continue;
    most_ms = busy_ms - before->second;
    busiest = words[kName];
  }
  disk_busy_ms_ = std::move(now);
  fields.push_back({"busiest_disk", busiest});
  fields.push_back({"disk_busy_ns", most_ms * kMillisecond});
}

void MachineFigures::fill(Frame& frame, const QueuedBytes& queued) {
  utsname system{};
  uname(&system);
  frame.host.name = system.nodename;
  frame.host.release = system.release;
  const std::string loadavg = read_("/proc/loadavg");
  threads_ = threads_in(loadavg);
  const std::vector<std::string> load = split(loadavg, " ");
  for (size_t index = 0; index < std::min<size_t>(load.size(), 3); ++index)
    frame.host.load_hundredths.at(index) = std::lround(std::strtod(load[index].c_str(), nullptr) * 100);

  add_cpu_times(frame.machine);
  const std::string meminfo = read_("/proc/meminfo");
  add_memory(meminfo, frame.machine);
  add_memory_parts({meminfo, read_("/proc/net/sockstat"), queued}, frame.machine);
  for (const std::string resource : {"cpu", "memory", "io"})
    frame.machine.push_back(
        {resource + "_pressure", pressure_percent(read_(("/proc/pressure/" + resource).c_str()))});
  add_busiest_disk(frame.machine);
}

}  // namespace kerntop
