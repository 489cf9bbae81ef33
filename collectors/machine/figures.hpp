#pragma once

#include <map>

#include "collectors/machine/memory_parts.hpp"
#include "model/snapshot.hpp"

namespace kerntop {

// The whole machine's CPU time, memory, pressure and busiest disk, from /proc.
class MachineFigures {
 public:
  // Gives a file's text, or nothing.
  using Read = std::string (*)(const char* path);

  explicit MachineFigures(Read read = read_or_nothing) : read_(read) {}

  // Sets the frame's host and machine, with the times since the last call.
  void fill(Frame& frame, const QueuedBytes& queued = {});
  // Context switches since boot, as of the last fill().
  [[nodiscard]] int64_t switches() const { return switches_; }
  // The machine's threads, likewise.
  [[nodiscard]] int64_t threads() const { return threads_; }

  static std::string read_or_nothing(const char* path);
  static int64_t threads_in(const std::string& loadavg);

 private:
  struct CpuTicks {
    int64_t busy = 0;
    int64_t idle = 0;
  };

  void add_each_cpu(const std::string& statistics, std::vector<Field>& fields);
  void add_cpu_times(std::vector<Field>& fields);
  void add_busiest_disk(std::vector<Field>& fields);

  Read read_;
  std::vector<int64_t> cpu_ticks_;
  std::vector<CpuTicks> each_cpu_;
  std::map<std::string, int64_t> disk_busy_ms_;
  int64_t switches_ = 0;
  int64_t threads_ = 0;
};

}  // namespace kerntop
