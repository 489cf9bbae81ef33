#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"
#include "model/concerns.hpp"

namespace kerntop {

// A trouble that the kernel's log tells of. Texts are raw bytes.
struct LogEvent {
  std::string_view kind;  // one of logged::
  int64_t time_ns = 0;
  std::string subject;  // a task's name, a device or a resource
  int32_t pid = 0;      // in the machine's own namespace
  std::string detail;
  Value amount = kUnknown;  // a victim's bytes, or the time that a task hung
  // Of an OOM kill, if the kernel's report of it was not left out.
  std::string cgroup;
  std::string limit_cgroup;  // empty if it was the machine's memory
  Value limit_bytes = kUnknown;
  int32_t leader_pid = 0;  // the kill that this one followed under memory.oom.group
};

// One record of /dev/kmsg.
struct LogRecord {
  bool from_kernel = false;
  int64_t number = 0;
  int64_t time_ns = 0;  // by the log's own clock
  std::string text;

  static std::optional<LogRecord> parse(std::string_view bytes);
};

// Finds the events in the records, which come in order. Only the kernel's own count, and nothing that a
// process may call itself makes one look like another.
class LogEvents {
 public:
  std::optional<LogEvent> read(const LogRecord& record);

 private:
  std::optional<LogEvent> read_oom_line(const LogRecord& record);

  LogEvent report_;  // what the latest OOM report said before its kill
  bool kills_group_ = false;
  int32_t last_killed_ = 0;
};

}  // namespace kerntop
