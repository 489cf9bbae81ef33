#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kerntop {

// Owns a pointer that a C library frees with `release`.
template <auto release>
struct Releaser {
  template <typename T>
  void operator()(T* pointer) const {
    release(pointer);
  }
};
template <typename T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd < 0 ? -1 : fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  // A path that names this descriptor's file, whatever happens to its real one.
  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(fd_); }

 private:
  int fd_ = -1;
};

// Returns the reading end, then the writing end.
std::pair<Fd, Fd> make_pipe();

// Wakes a thread that waits on fd().
class Wakeup {
 public:
  Wakeup();
  [[nodiscard]] int fd() const { return fd_.get(); }
  void signal() const;
  void clear() const;

 private:
  Fd fd_;
};

// Waits until one of the descriptors is readable, and says whether one is. Negative descriptors are
// ignored, and a negative timeout never ends.
bool wait_readable(std::initializer_list<int> fds, int64_t timeout_ns);

// The clock of BPF programs and trace buffers, which a time namespace does not shift.
int64_t monotonic_ns();
int64_t wall_ns();
int64_t page_bytes();

// For the small files of /proc and /sys. Nothing if it cannot be read, but running out of descriptors throws
// Failure, lest that pass for a missing feature.
std::optional<std::string> read_file(const std::string& path);
// The same holds for these two. The first is for files that are too long to hold whole.
std::ifstream open_text(const std::string& path);
std::vector<std::string> list_directory(const std::string& path);
// The number after `key` at the start of a line, as in /proc/PID/status or cpu.stat.
std::optional<int64_t> number_after(std::string_view text, std::string_view key);
// Changes whenever a CPU, a module or a device comes or goes. Reading it takes no lock.
int64_t hotplug_count();
// Returns 0 or the errno.
int write_all(int fd, std::string_view bytes);

}  // namespace kerntop
