#pragma once

#include <functional>

#include "collectors/tracefs/tracefs.hpp"

struct tracefs_instance;

namespace kerntop {

// A private trace buffer. Global tracing settings are never touched. Destruction removes it.
// Whatever fails throws Failure.
class TraceInstance {
 public:
  // Paused and without events, with `buffer_bytes` for each CPU.
  TraceInstance(Tracefs& tracefs, int64_t buffer_bytes);
  TraceInstance(const TraceInstance&) = delete;
  TraceInstance& operator=(const TraceInstance&) = delete;
  ~TraceInstance() = default;

  // Empty if there is no such file.
  [[nodiscard]] std::string read(const std::string& file) const;
  [[nodiscard]] bool has(const std::string& file) const;
  [[nodiscard]] Fd open(const std::string& file, int flags) const;

  // The text that describes an event's fields; empty if the kernel lacks the event.
  [[nodiscard]] std::string format(const std::string& system, const std::string& event) const;
  void enable(const std::string& system, const std::string& event, const std::string& filter);
  void record_stacks();
  // Records only these threads, those given before, and the tasks that they start.
  void follow(const std::vector<int32_t>& global_tids);
  [[nodiscard]] std::vector<int32_t> followed() const;
  void start();

  // Undoes what other tools have changed since start(), and returns the first such file's name, or nothing.
  std::string restore();

 private:
  struct Setting {
    std::string file;
    std::string text;  // as the kernel gives it back
    std::function<int()> apply;
  };

  static void remove(tracefs_instance* instance);
  // `apply` makes the setting, now and whenever it is found changed. It returns a negative number if it
  // fails.
  void keep(const std::string& file, const std::function<int()>& apply);
  void keep_text(const std::string& file, const std::string& text);
  void keep_option(const std::string& name, bool on);
  int enable_all();

  Owned<tracefs_instance, remove> instance_;
  Fd free_buffer_;  // closed before the instance is removed
  std::vector<Setting> settings_;
  std::vector<std::pair<std::string, std::string>> events_;
  bool follows_ = false;
};

}  // namespace kerntop
