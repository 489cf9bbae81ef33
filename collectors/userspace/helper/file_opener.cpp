#include "collectors/userspace/helper/file_opener.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <climits>

#include "base/text.hpp"
#include "collectors/userspace/process/proc_files.hpp"

namespace kerntop {
namespace {

// A path may take so many steps, those in its links included.
constexpr int kMostPathSteps = 256;

uint64_t device_of(const Fd& file) {
  const struct statx status = cached_status(file);
  return makedev(status.stx_dev_major, status.stx_dev_minor);
}

// Merely to open a device or a FIFO has effects, and so has reading some of the sizeless files in /proc.
Fd open_if_regular(const Fd& located) {
  struct stat status {};
  if (fstat(located.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return {};
  return Fd(open(located.path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

// The next step is the last of `steps`.
void push_steps(std::string_view path, std::vector<std::string>& steps) {
  const std::vector<std::string> names = split(path, "/");
  steps.insert(steps.end(), names.rbegin(), names.rend());
}

// Empty if it is no symbolic link.
std::string link_target(const Fd& located) {
  std::string target(PATH_MAX, '\0');
  const ssize_t length = readlinkat(located.get(), "", target.data(), target.size());
  target.resize(static_cast<size_t>(std::max<ssize_t>(length, 0)));
  return target;
}

}  // namespace

struct statx cached_status(const Fd& file) {
  struct statx status {};
  statx(file.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status);
  return status;
}

bool FileOpener::is_fuse(uint64_t device) {
  if (major(device) != 0) return false;
  const auto [known, is_new] = fuse_.try_emplace(device);
  if (is_new) {
    const std::string mounts = read_file(proc_path(tid_, "mountinfo")).value_or("");
    const size_t type = mounts.find(" - ", mounts.find(fmt::format(" 0:{} ", minor(device))));
    known->second = type != std::string::npos && std::string_view(mounts).substr(type).starts_with(" - fuse");
  }
  return known->second;
}

template <typename Action>
Fd FileOpener::in_turn(uint64_t device, Action action) {
  MountTurn turn(turns_, device);
  if (!turn) {
    ++refusals_;
    return {};
  }
  // There, reading a file and closing it may hang beyond any signal too.
  if (is_fuse(device)) turn.keep();
  return action();
}

Fd FileOpener::open_link(const std::string& link, uint64_t device) {
  return in_turn(device, [&] { return open_if_regular(Fd(open(link.c_str(), O_PATH | O_CLOEXEC))); });
}

// The kernel would walk the path in one call, into whichever mounts lie on the way.
Fd FileOpener::open_in(const Fd& root, const std::string& path) {
  std::vector<Fd> walked;
  std::vector<std::string> steps;
  push_steps(path, steps);
  for (int taken = 0; !steps.empty(); ++taken) {
    const std::string name = std::move(steps.back());
    steps.pop_back();
    if (name == ".." && !walked.empty()) walked.pop_back();
    if (name.empty() || name == "." || name == "..") continue;
    const Fd& folder = walked.empty() ? root : walked.back();
    std::string target;
    Fd found = in_turn(device_of(folder), [&] {
      Fd located(openat(folder.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
      target = link_target(located);
      return located;
    });
    if (!found || taken > kMostPathSteps) return {};
    if (target.empty()) walked.push_back(std::move(found));
    if (target.starts_with('/')) walked.clear();
    push_steps(target, steps);
  }
  if (walked.empty()) return {};
  return in_turn(device_of(walked.back()), [&] { return open_if_regular(walked.back()); });
}

}  // namespace kerntop
