#include <fmt/core.h>

#include <cmath>

#include "tui/banner.hpp"

namespace kerntop {
namespace {

class MachineLine {
 public:
  MachineLine(const Frame& frame, size_t width) : frame_(frame), width_(width) {}

  [[nodiscard]] Value figure(const char* name) const {
    const auto* value = find_field<int64_t>(frame_.machine, name);
    return value != nullptr && *value >= 0 ? *value : kUnknown;
  }

  // As a share of the interval on that many CPUs or disks, in three columns so that the line keeps still.
  [[nodiscard]] std::string share(const char* name, Value of_how_many) const {
    const double whole = static_cast<double>(frame_.interval_ns) * static_cast<double>(of_how_many);
    if (figure(name) == kUnknown || whole <= 0) return "-  ";
    return pad_right(
        fmt::format("{}%", std::lround(std::min(100 * static_cast<double>(figure(name)) / whole, 100.0))), 3);
  }

  // Begins a new line where this one is full.
  void add(const char* title, const std::string& text) {
    const Line part = Line(fmt::format(" {} ", title), Style::key).add(text + " ");
    if (lines_.empty() || lines_.back().width() + part.width() > width_ + 1) lines_.emplace_back();
    lines_.back().add(part);
  }

  Lines take() { return std::move(lines_); }

 private:
  const Frame& frame_;
  size_t width_;
  Lines lines_;
};

}  // namespace

Lines draw_machine(const Frame& frame, size_t width, Charset charset) {
  if (frame.machine.empty()) return {};
  MachineLine line(frame, width);
  const Value cpus = line.figure("cpus");
  line.add("CPU", fmt::format("user {} sys {} irq {} steal {} iowait {}", line.share("user_ns", cpus),
                              line.share("system_ns", cpus), line.share("irq_ns", cpus),
                              line.share("steal_ns", cpus), line.share("iowait_ns", cpus)));
  const Value memory = line.figure("memory_bytes");
  const Value available = line.figure("available_bytes");
  const Value used = memory != kUnknown && available != kUnknown ? memory - available : kUnknown;
  line.add("Mem", pad_right(format_value(Unit::bytes, used) + "/" + format_value(Unit::bytes, memory), 11));
  line.add("Swap", pad_right(format_value(Unit::bytes, line.figure("swap_used_bytes")), 6));
  const auto pressure = [&](const char* name) {
    return pad_right(line.figure(name) == kUnknown ? "-" : fmt::format("{}%", line.figure(name)), 3);
  };
  line.add("Pressure", fmt::format("cpu {} mem {} io {}", pressure("cpu_pressure"),
                                   pressure("memory_pressure"), pressure("io_pressure")));
  const auto* disk = find_field<std::string>(frame.machine, "busiest_disk");
  line.add("Disk", pad_right(disk != nullptr ? ellipsize(printable(*disk, charset), 10, charset) + " " +
                                                   line.share("disk_busy_ns", 1) + " busy"
                                             : "idle",
                             20));
  return line.take();
}

}  // namespace kerntop
