#include "collectors/resources/log_events.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.hpp"

namespace kerntop {
namespace {

constexpr size_t kLongestComm = 15;

Value leading_number(std::string_view text, int base = 10) {
  Value number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

// What follows the first `lead`, up to the next `end`. Empty if there is no `lead`.
std::string_view between(std::string_view text, std::string_view lead, std::string_view end) {
  const size_t at = text.find(lead);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + lead.size());
  return text.substr(0, text.find(end));
}

bool strip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Such as "nginx[702]: segfault at 0 ip ... in libc.so.6[...]". The name may hold brackets too, but is too
// short to hold a pid and the words after it as well.
std::optional<LogEvent> read_crash(std::string_view text) {
  struct Sign {
    std::string_view words;
    const char* meaning;
  };
  constexpr std::array kSigns{Sign{"]: segfault at ", "a segmentation fault"},
                              Sign{"] general protection fault", "a general protection fault"},
                              Sign{"] trap invalid opcode", "an invalid instruction"},
                              Sign{"] trap divide error", "a division by zero"},
                              Sign{"] trap stack segment", "a stack fault"},
                              Sign{"] trap int3 ip:", "a trap"},
                              Sign{"]: unhandled exception", "an unhandled exception"}};
  constexpr size_t kLongestLead = kLongestComm + sizeof "traps: [4194304";
  for (const Sign& sign : kSigns) {
    const size_t close = text.substr(0, kLongestLead + sign.words.size()).find(sign.words);
    const size_t open = close != std::string_view::npos ? text.rfind('[', close) : close;
    if (open == std::string_view::npos) continue;
    std::string_view name = text.substr(0, open);
    if (sign.words[1] != ':') strip(name, "traps: ");
    const std::string_view object = between(text.substr(close), " in ", "[");
    return LogEvent{.kind = logged::kCrash,
                    .subject = std::string(name),
                    .pid = static_cast<int32_t>(leading_number(text.substr(open + 1))),
                    .detail = sign.meaning + (object.empty() ? "" : " in " + std::string(object))};
  }
  return std::nullopt;
}

// `task` is such as "jbd2/vda1-8:230".
LogEvent hang_of(std::string_view kind, std::string_view task, Value seconds) {
  const size_t colon = std::min(task.rfind(':'), task.size());
  return {.kind = kind,
          .subject = std::string(task.substr(0, colon)),
          .pid = static_cast<int32_t>(leading_number(task.substr(std::min(colon + 1, task.size())))),
          .amount = std::clamp<Value>(seconds, 0, INT32_MAX) * kSecond};
}

std::optional<LogEvent> read_hang(std::string_view text) {
  constexpr std::string_view kBlocked = " for more than ";
  if (strip(text, "INFO: task ")) {
    const size_t end = text.rfind(" blocked");
    const size_t length = text.rfind(kBlocked);
    if (end == std::string_view::npos || length == std::string_view::npos || length < end)
      return std::nullopt;
    return hang_of(logged::kHungTask, text.substr(0, end),
                   leading_number(text.substr(length + kBlocked.size())));
  }
  if (!strip(text, "watchdog: BUG: soft lockup - ") || !text.ends_with(']')) return std::nullopt;
  const size_t open = text.find('[');
  return hang_of(logged::kLockup, text.substr(open + 1, text.size() - open - 2),
                 leading_number(between(text, "stuck for ", "s")));
}

// Such as "critical medium error, dev sda, sector 8 op 0x0:(READ)".
std::optional<LogEvent> read_io_error(std::string_view text) {
  constexpr std::array<std::string_view, 11> kErrors{"I/O",
                                                     "timeout",
                                                     "critical medium",
                                                     "critical target",
                                                     "critical nexus",
                                                     "recoverable transport",
                                                     "protection",
                                                     "device offline",
                                                     "critical space allocation",
                                                     "reservation conflict",
                                                     "device resource"};
  strip(text, "blk_update_request: ");
  std::string_view device;
  std::string detail;
  if (strip(text, "Buffer I/O error on ")) {
    device = between(text, " ", ",");
    detail = text.find("write") != std::string_view::npos || text.starts_with("device") ? "a lost write"
                                                                                        : "a failed read";
  }
  for (const std::string_view error : kErrors) {
    if (!text.starts_with(error) || !text.substr(error.size()).starts_with(" error, dev ")) continue;
    device = between(text, " dev ", ",");
    detail = std::string(error) + " error at sector " + std::string(between(text, "sector ", " "));
  }
  // Drives without a medium give errors whenever they are probed.
  if (device.empty() || device.starts_with("fd") || device.starts_with("sr")) return std::nullopt;
  return LogEvent{.kind = logged::kIoError, .subject = std::string(device), .detail = detail};
}

std::optional<LogEvent> read_file_system_line(std::string_view text) {
  struct Sign {
    std::string_view lead;   // up to the device
    std::string_view words;  // right after it
    std::string_view kind;
  };
  constexpr std::array kSigns{Sign{"EXT4-fs (", "Remounting filesystem read-only", logged::kReadOnly},
                              Sign{"EXT4-fs (", "shut down requested", logged::kReadOnly},
                              Sign{"EXT4-fs error (device ", "", logged::kFileSystemError},
                              Sign{"XFS (", "Please unmount the filesystem and rectify", logged::kReadOnly},
                              Sign{"XFS (", "Metadata corruption detected", logged::kFileSystemError},
                              Sign{"XFS (", "Metadata CRC error", logged::kFileSystemError},
                              Sign{"XFS (", "metadata I/O error", logged::kFileSystemError},
                              Sign{"XFS (", "log I/O error", logged::kFileSystemError},
                              Sign{"BTRFS info (device ", "forced readonly", logged::kReadOnly},
                              Sign{"BTRFS error (device ", "bdev ", logged::kFileSystemError},
                              Sign{"BTRFS critical (device ", "", logged::kFileSystemError},
                              Sign{"F2FS-fs (", "Remounting filesystem read-only", logged::kReadOnly},
                              Sign{"FAT-fs (", "Filesystem has been set read-only", logged::kReadOnly}};
  for (const Sign& sign : kSigns) {
    std::string_view rest = text;
    const size_t close = strip(rest, sign.lead) ? rest.find(')') : std::string_view::npos;
    if (close == std::string_view::npos) continue;
    const std::string_view words =
        rest.substr(std::min(rest.find_first_not_of(": ", close + 1), rest.size()));
    if (words.starts_with(sign.words))
      return LogEvent{.kind = sign.kind,
                      .subject = std::string(rest.substr(0, rest.find_first_of(" :)"))),
                      .detail = std::string(words)};
  }
  return std::nullopt;
}

// Each lead is longer than a task's name, with which some lines begin.
std::optional<LogEvent> read_kernel_trouble(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kTables{
      {{"nf_conntrack: table full", resource::kConnections},
       {"nf_conntrack: nf_conntrack: table full", resource::kConnections},
       {"neighbour: arp_cache: neighbor table overflow", resource::kNeighbours},
       {"neighbour: ndisc_cache: neighbor table overflow", resource::kNeighbours6},
       {"VFS: file-max limit ", resource::kOpenFiles},
       {"TCP: out of memory", resource::kTcpMemory},
       {"TCP: too many orphaned sockets", resource::kOrphans}}};
  for (const auto& [lead, table] : kTables) {
    if (text.starts_with(lead)) return LogEvent{.kind = logged::kTableFull, .subject = std::string(table)};
  }
  for (const std::string_view lead :
       {"BUG: kernel NULL pointer", "BUG: unable to handle", "Unable to handle kernel ", "kernel BUG at ",
        "general protection fault", "Oops: general protection fault"}) {
    // The rest may hold an address in the kernel.
    if (text.starts_with(lead) && text.find('[') == std::string_view::npos)
      return LogEvent{.kind = logged::kKernelCrash,
                      .detail = std::string(lead.starts_with("kernel") ? text : lead)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<LogRecord> LogRecord::parse(std::string_view bytes) {
  // A priority's upper bits are its facility. The kernel's is 0, which no process can write.
  constexpr Value kLevels = 8;
  const size_t end = bytes.find(';');
  const std::vector<std::string> head = split(bytes.substr(0, end), ",");
  if (end == std::string_view::npos || head.size() < 3) return std::nullopt;
  LogRecord record{leading_number(head[0]) < kLevels, leading_number(head[1]),
                   std::clamp<Value>(leading_number(head[2]), 0, INT64_MAX / 2000) * 1000};
  std::string_view text = bytes.substr(end + 1);
  text = text.substr(0, text.find('\n'));
  for (size_t at = 0; at < text.size(); ++at) {
    const bool escaped = text.substr(at).starts_with("\\x") && at + 3 < text.size();
    record.text += escaped ? static_cast<char>(leading_number(text.substr(at + 2, 2), 16)) : text[at];
    if (escaped) at += 3;
  }
  return record;
}

std::optional<LogEvent> LogEvents::read_oom_line(const LogRecord& record) {
  // The lines of one kill come within this time, even over a slow console.
  constexpr int64_t kReportNs = 30 * kSecond;
  std::string_view text = record.text;
  if (record.time_ns - report_.time_ns > kReportNs) report_ = {};
  if (strip(text, "memory: usage ") && text.find("kB, limit ") != std::string_view::npos) {
    report_ = {.time_ns = record.time_ns,
               .limit_bytes = leading_number(between(text, "limit ", "kB")) * 1024};
  } else if (strip(text, "oom-kill:constraint=")) {
    const bool of_cgroup = text.starts_with("CONSTRAINT_MEMCG");
    report_ = {.time_ns = record.time_ns,
               .pid = static_cast<int32_t>(leading_number(
                   between(text.substr(std::min(text.rfind(",pid="), text.size())), "=", ","))),
               .cgroup = std::string(between(text, ",task_memcg=", ",task=")),
               .limit_cgroup = of_cgroup ? std::string(between(text, ",oom_memcg=", ",task_memcg=")) : "",
               .limit_bytes = of_cgroup ? report_.limit_bytes : kUnknown};
    if (text.starts_with("CONSTRAINT_CPUSET")) report_.detail = "cpuset";
    if (text.starts_with("CONSTRAINT_MEMORY_POLICY")) report_.detail = "mempolicy";
    kills_group_ = false;
  } else if (text.starts_with("Tasks in /") && text.ends_with("memory.oom.group set")) {
    kills_group_ = true;
  }
  const bool by_cgroup = strip(text, "Memory cgroup out of memory: Killed process ");
  if (!by_cgroup && !strip(text, "Out of memory: Killed process ") &&
      !strip(text, "Out of memory (oom_kill_allocating_task): Killed process "))
    return std::nullopt;
  const auto pid = static_cast<int32_t>(leading_number(text));
  const size_t open = text.find('(');
  const size_t close = text.rfind(") total-vm:");
  // The first victim of a group is killed twice.
  if (close == std::string_view::npos || open > close || std::exchange(last_killed_, pid) == pid ||
      (kills_group_ && pid == report_.pid))
    return std::nullopt;
  LogEvent kill = pid == report_.pid || kills_group_ ? report_ : LogEvent();
  kill.kind = logged::kOomKill;
  kill.subject = text.substr(open + 1, close - open - 1);
  kill.pid = pid;
  kill.leader_pid = kills_group_ ? report_.pid : 0;
  if (kill.detail.empty()) kill.detail = by_cgroup ? "memory.max" : "machine";
  kill.amount = 0;
  for (const char* lead : {"anon-rss:", "file-rss:", "shmem-rss:"})
    kill.amount += leading_number(between(text.substr(close), lead, "kB")) * 1024;
  return kill;
}

std::optional<LogEvent> LogEvents::read(const LogRecord& record) {
  if (!record.from_kernel) return std::nullopt;
  // This comes first, since its lines begin with whatever the task calls itself.
  std::optional<LogEvent> event = read_crash(record.text);
  if (!event) event = read_oom_line(record);
  for (const auto reader : {read_hang, read_io_error, read_file_system_line, read_kernel_trouble}) {
    if (!event) event = reader(record.text);
  }
  if (event) event->time_ns = record.time_ns;
  return event;
}

}  // namespace kerntop
