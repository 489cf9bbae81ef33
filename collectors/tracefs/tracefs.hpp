#pragma once

#include <atomic>
#include <mutex>

#include "base/handles.hpp"

struct tracefs_instance;

namespace kerntop {

// The tracing file system. Where none is mounted, a mount that belongs to no namespace: nobody else sees
// it, and it goes with the process. Construction throws Failure.
class Tracefs {
 public:
  Tracefs();

  [[nodiscard]] std::string path() const { return root_.path(); }
  // Removes the instances that dead copies of kerntop left. A live copy keeps files of its own open,
  // which makes the kernel refuse. Returns the names that remain.
  std::vector<std::string> sweep() const;
  // What the names of this process's instances begin with.
  static std::string instance_prefix(int32_t pid);

 private:
  friend class TraceInstance;

  Fd root_;
  std::mutex library_;  // libtracefs has global state
  int instances_made_ = 0;
};

// A private trace buffer. Global tracing settings are never touched. Destruction removes it.
class TraceInstance {
 public:
  explicit TraceInstance(Tracefs& tracefs);
  TraceInstance(const TraceInstance&) = delete;
  TraceInstance& operator=(const TraceInstance&) = delete;
  ~TraceInstance();

  [[nodiscard]] bool has(const std::string& file) const;
  [[nodiscard]] std::string read(const std::string& file) const;
  // Throws Failure.
  void write(const std::string& file, const std::string& text);
  [[nodiscard]] Fd open(const std::string& file, int flags) const;

 private:
  Tracefs& tracefs_;
  tracefs_instance* instance_ = nullptr;
  std::string path_;
  Fd free_buffer_;
};

}  // namespace kerntop
