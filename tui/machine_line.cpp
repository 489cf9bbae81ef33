#include <fmt/core.h>

#include <cmath>

#include "tui/banner.hpp"

namespace kerntop {
namespace {

// From these percentages on, a figure is a warning, and then an alarm.
struct Thresholds {
  double warning;
  double alarm;
};
constexpr Thresholds kBusy{80, 95};     // of all CPUs, of the memory, or of a disk's time
constexpr Thresholds kWaiting{10, 40};  // pressure, and CPU time that does no work of the machine's own

Style style_for(double percent, Thresholds from, Style usual = Style::plain) {
  return percent >= from.alarm ? Style::error : percent >= from.warning ? Style::warning : usual;
}

// In a fixed width, so that the line keeps still. A negative one is unknown.
Line percent_text(const char* name, double percent, Thresholds from) {
  return Line(name).add(pad_right(percent < 0 ? "-" : fmt::format("{}%", std::lround(percent)), 3) + " ",
                        style_for(percent, from));
}

class MachineLine {
 public:
  MachineLine(const Frame& frame, size_t width) : frame_(frame), width_(width) {}

  [[nodiscard]] Value figure(const char* name) const {
    const auto* value = find_field<int64_t>(frame_.machine, name);
    return value != nullptr && *value >= 0 ? *value : kUnknown;
  }

  // As a percentage of the interval on that many CPUs or disks; negative if it is unknown.
  [[nodiscard]] double share(const char* name, Value of_how_many) const {
    const double whole = static_cast<double>(frame_.interval_ns) * static_cast<double>(of_how_many);
    return figure(name) == kUnknown || whole <= 0
               ? -1
               : std::min(100 * static_cast<double>(figure(name)) / whole, 100.0);
  }

  // Begins a new line where this one is full.
  void add(const char* title, std::initializer_list<Line> figures) {
    Line part(fmt::format(" {} ", title), Style::key);
    for (const Line& each : figures) part.add(each);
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
  const auto cpu = [&](const char* title, const char* name, Thresholds from) {
    return percent_text(title, line.share(name, line.figure("cpus")), from);
  };
  line.add("CPU",
           {cpu("user ", "user_ns", kBusy), cpu("sys ", "system_ns", kBusy), cpu("irq ", "irq_ns", kWaiting),
            cpu("steal ", "steal_ns", kWaiting), cpu("iowait ", "iowait_ns", kWaiting)});
  const Value memory = line.figure("memory_bytes");
  const Value available = line.figure("available_bytes");
  const Value used = memory > 0 && available != kUnknown ? memory - available : kUnknown;
  line.add(
      "Mem",
      {Line(pad_right(format_value(Unit::bytes, used) + "/" + format_value(Unit::bytes, memory), 12),
            style_for(used == kUnknown ? 0 : 100 * static_cast<double>(used) / static_cast<double>(memory),
                      kBusy))});
  line.add("Swap", {Line(pad_right(format_value(Unit::bytes, line.figure("swap_used_bytes")), 7))});
  const auto pressure = [&](const char* title, const char* name) {
    return percent_text(title, static_cast<double>(line.figure(name)), kWaiting);
  };
  line.add("Pressure", {pressure("cpu ", "cpu_pressure"), pressure("mem ", "memory_pressure"),
                        pressure("io ", "io_pressure")});
  const auto* disk = find_field<std::string>(frame.machine, "busiest_disk");
  Line busiest("idle");
  if (disk != nullptr)
    busiest = Line(ellipsize(printable(*disk, charset), 10, charset))
                  .add(percent_text(" ", line.share("disk_busy_ns", 1), kBusy))
                  .add("busy");
  line.add("Disk", {busiest.pad_to(21)});
  return line.take();
}

Lines draw_cpus(const Frame& frame, Size room, Charset charset) {
  constexpr size_t kLeastWidth = 16;
  constexpr size_t kMostWidth = 40;
  constexpr size_t kTextWidth = 10;
  const auto* percents = find_field<std::vector<int64_t>>(frame.machine, "cpu_busy_percents");
  if (percents == nullptr || percents->empty() || room.width < kLeastWidth) return {};
  const size_t most_in_line = room.width / kLeastWidth;
  const size_t height = (percents->size() + most_in_line - 1) / most_in_line;
  if (height > room.height) return {};
  const size_t in_line = (percents->size() + height - 1) / height;
  const size_t bar_width = std::min(room.width / in_line, kMostWidth) - kTextWidth;
  Lines lines(height);
  for (size_t cpu = 0; cpu < percents->size(); ++cpu) {
    const int64_t percent = std::clamp<int64_t>((*percents)[cpu], 0, 100);
    const Style style = style_for(static_cast<double>(percent), kBusy, Style::bar);
    lines[cpu / in_line]
        .add(fmt::format("{:>4} ", cpu), Style::key)
        .add(draw_bar(static_cast<double>(percent) / 100, bar_width, charset, style))
        .add(fmt::format("{:>4}%", percent));
  }
  return lines;
}

}  // namespace kerntop
