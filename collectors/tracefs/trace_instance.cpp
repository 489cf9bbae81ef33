#include "collectors/tracefs/trace_instance.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "collectors/tracefs/libtracefs.hpp"

namespace kerntop {
namespace {

// The kernel would take the last free page for a buffer, and then the OOM killer would strike.
void require_room(int64_t bytes) {
  constexpr int64_t kSpare = 16 << 20U;
  const auto kilobytes = number_after(read_file("/proc/meminfo").value_or(""), "MemAvailable:");
  if (!kilobytes || *kilobytes * 1024 >= bytes + kSpare) return;
  fail("too little memory for a trace buffer: it takes {}, and only {} is available",
       format_value(Unit::bytes, bytes), format_value(Unit::bytes, *kilobytes * 1024));
}

// What an instance takes before it can be resized: a buffer for each CPU, and files for each event.
int64_t first_bytes(int64_t cpus) { return cpus * (1440 << 10U) + (12 << 20U); }

}  // namespace

TraceInstance::TraceInstance(Tracefs& tracefs, int64_t buffer_bytes) {
  const std::lock_guard turn(tracefs.making_);
  const Fd shared = tracefs.lock_instances(LOCK_SH);
  const int64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
  require_room(first_bytes(cpus) + std::max<int64_t>(buffer_bytes - (1440 << 10U), 0) * cpus);
  const std::string name = Tracefs::instance_prefix(getpid()) + std::to_string(++tracefs.instances_made_);
  instance_.reset(tracefs_instance_create(name.c_str()));
  if (!instance_) Tracefs::fail_to("make a tracefs instance", errno);
  // Whenever this closes, by kill -9 too, the kernel frees the buffer.
  free_buffer_ = open("free_buffer", O_WRONLY);
  if (!free_buffer_) Tracefs::fail_to("open a tracefs instance", errno);
  const auto kilobytes = static_cast<size_t>(std::max<int64_t>(buffer_bytes / 1024, 1));
  keep("buffer_size_kb",
       [this, kilobytes] { return tracefs_instance_set_buffer_size(instance_.get(), kilobytes, -1); });
  if (tracefs_trace_off(instance_.get()) < 0) Tracefs::fail_to("pause a tracefs instance", errno);

  keep_text("trace_clock", "mono");
  keep_option("disable_on_free", true);
  keep_option("overwrite", true);
  // Options are inherited from the global buffer. These would add work to each event.
  for (const char* option : {"stacktrace", "userstacktrace", "record-cmd", "record-tgid"})
    keep_option(option, false);
  keep_text("buffer_percent", "10");
  // Newer kernels would otherwise copy what programs write into the buffer.
  keep_text("syscall_user_buf_size", "0");
  for (const char* file : {"tracing_cpumask", "buffer_subbuf_size_kb"}) {
    settings_.push_back({file, read(file), [this, file, text = read(file)] {
                           return tracefs_instance_file_write(instance_.get(), file, text.c_str());
                         }});
  }
  settings_.push_back({"set_event_notrace_pid", "", [this] {
                         return tracefs_instance_file_clear(instance_.get(), "set_event_notrace_pid");
                       }});
}

void TraceInstance::remove(tracefs_instance* instance) {
  tracefs_instance_destroy(instance);
  tracefs_instance_free(instance);
}

bool TraceInstance::has(const std::string& file) const {
  errno = 0;
  if (tracefs_file_exists(instance_.get(), file.c_str())) return true;
  if (errno == ENOMEM) Tracefs::fail_to("find tracefs's " + file, errno);
  return false;
}

std::string TraceInstance::read(const std::string& file) const {
  errno = 0;
  const Owned<char, free> text(tracefs_instance_file_read(instance_.get(), file.c_str(), nullptr));
  if (!text && errno != 0 && errno != ENOENT && errno != ENODEV)
    Tracefs::fail_to("read tracefs's " + file, errno);
  return text ? text.get() : "";
}

Fd TraceInstance::open(const std::string& file, int flags) const {
  return Fd(tracefs_instance_file_open(instance_.get(), file.c_str(), flags | O_CLOEXEC));
}

void TraceInstance::keep(const std::string& file, const std::function<int()>& apply) {
  if (apply() < 0) Tracefs::fail_to("set tracefs's " + file, errno);
  settings_.push_back({file, read(file), apply});
}

void TraceInstance::keep_text(const std::string& file, const std::string& text) {
  if (!has(file)) return;
  keep(file, [this, file, text] {
    return tracefs_instance_file_write(instance_.get(), file.c_str(), text.c_str());
  });
}

void TraceInstance::keep_option(const std::string& name, bool on) {
  if (!has("options/" + name)) return;
  keep("options/" + name, [this, on, id = tracefs_option_id(name.c_str())] {
    return on ? tracefs_option_enable(instance_.get(), id) : tracefs_option_disable(instance_.get(), id);
  });
}

std::string TraceInstance::format(const std::string& system, const std::string& event) const {
  return read(fmt::format("events/{}/{}/format", system, event));
}

void TraceInstance::enable(const std::string& system, const std::string& event, const std::string& filter) {
  const std::string file = fmt::format("events/{}/{}/filter", system, event);
  const auto apply = [this, system, event, text = filter.empty() ? "0" : filter] {
    return tracefs_event_file_write(instance_.get(), system.c_str(), event.c_str(), "filter", text.c_str());
  };
  if (filter.empty()) {
    settings_.push_back({file, read(file), apply});
  } else {
    keep(file, apply);
  }
  events_.emplace_back(system, event);
}

// tracefs_event_enable() would look at every event of the system each time, and there are hundreds.
int TraceInstance::enable_all() {
  if (!read("set_event").empty() && tracefs_instance_file_clear(instance_.get(), "set_event") < 0) return -1;
  for (const auto& [system, event] : events_) {
    if (tracefs_event_file_write(instance_.get(), system.c_str(), event.c_str(), "enable", "1") < 0)
      return -1;
  }
  return 0;
}

void TraceInstance::record_stacks() {
  std::erase_if(settings_, [](const Setting& each) { return each.file == "options/stacktrace"; });
  keep_option("stacktrace", true);
}

void TraceInstance::follow(const std::vector<int32_t>& global_tids) {
  if (!std::exchange(follows_, true)) keep_option("event-fork", true);
  // An empty list would let every task through. The idle task makes no system calls.
  std::string text = global_tids.empty() ? "0\n" : "";
  for (const int32_t tid : global_tids) text += fmt::format("{}\n", tid);
  if (tracefs_instance_file_append(instance_.get(), "set_event_pid", text.c_str()) < 0)
    Tracefs::fail_to("set tracefs's set_event_pid", errno);
}

std::vector<int32_t> TraceInstance::followed() const {
  std::vector<int32_t> tids;
  for (const std::string& line : split(read("set_event_pid"), "\n"))
    tids.push_back(static_cast<int32_t>(number_after(line, "").value_or(0)));
  std::sort(tids.begin(), tids.end());
  return tids;
}

void TraceInstance::start() {
  if (!follows_) {
    settings_.push_back({"set_event_pid", "",
                         [this] { return tracefs_instance_file_clear(instance_.get(), "set_event_pid"); }});
  }
  keep("set_event", [this] { return enable_all(); });
  keep("tracing_on", [this] { return tracefs_trace_on(instance_.get()); });
}

std::string TraceInstance::restore() {
  std::string changed;
  for (Setting& setting : settings_) {
    if (read(setting.file) == setting.text) continue;
    if (changed.empty()) changed = setting.file;
    if (setting.apply() < 0) Tracefs::fail_to("restore tracefs's " + setting.file, errno);
    setting.text = read(setting.file);
  }
  return changed;
}

}  // namespace kerntop
