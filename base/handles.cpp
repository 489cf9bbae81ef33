#include "base/handles.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <ctime>
#include <fstream>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

int64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

int64_t time_namespace_offset() {
  const auto words = split(read_file("/proc/self/timens_offsets").value_or(""), " \n");
  return words.size() >= 3 ? std::stoll(words[1]) * kSecond + std::stoll(words[2]) : 0;
}

// Call it when `path` could not be opened.
void fail_if_out_of_descriptors(const std::string& path) {
  if (errno == EMFILE || errno == ENFILE) fail("cannot read {}: {}", path, error_text(errno));
}

}  // namespace

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

std::pair<Fd, Fd> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", error_text(errno));
  return {Fd(ends[0]), Fd(ends[1])};
}

Wakeup::Wakeup() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!fd_) fail("cannot make an eventfd: {}", error_text(errno));
}

void Wakeup::signal() const { eventfd_write(fd(), 1); }

void Wakeup::clear() const {
  eventfd_t count = 0;
  eventfd_read(fd(), &count);
}

bool wait_readable(std::initializer_list<int> fds, int64_t timeout_ns) {
  // It allocates nothing, so that it still works when memory has run out.
  std::array<pollfd, 8> polled{};
  size_t count = 0;
  for (const int fd : fds) polled.at(count++) = {fd, POLLIN, 0};
  const timespec timeout{timeout_ns / kSecond, timeout_ns % kSecond};
  return ppoll(polled.data(), count, timeout_ns < 0 ? nullptr : &timeout, nullptr) > 0;
}

int64_t monotonic_ns() {
  static const int64_t offset = time_namespace_offset();
  return read_clock(CLOCK_MONOTONIC) - offset;
}

int64_t wall_ns() { return read_clock(CLOCK_REALTIME); }

int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

std::optional<std::string> read_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_if_out_of_descriptors(path);
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 8192> block{};
  for (;;) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count == 0) return text;
    if (count > 0) {
      text.append(block.data(), static_cast<size_t>(count));
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
}

std::ifstream open_text(const std::string& path) {
  std::ifstream file(path);
  if (!file) fail_if_out_of_descriptors(path);
  return file;
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  const Owned<DIR, closedir> directory(opendir(path.c_str()));
  if (!directory) fail_if_out_of_descriptors(path);
  if (!directory) return names;
  while (const dirent* entry = readdir(directory.get())) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  return names;
}

std::optional<int64_t> number_after(std::string_view text, std::string_view key) {
  size_t at = text.find(key);
  while (at != std::string::npos && at != 0 && text[at - 1] != '\n') at = text.find(key, at + 1);
  if (at != std::string::npos) at = text.find_first_not_of(" \t", at + key.size());
  int64_t number = 0;
  if (at == std::string::npos ||
      std::from_chars(text.data() + at, text.data() + text.size(), number).ec != std::errc()) {
    return std::nullopt;
  }
  return number;
}

int64_t hotplug_count() {
  return number_after(read_file("/sys/kernel/uevent_seqnum").value_or(""), "").value_or(0);
}

int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace kerntop
