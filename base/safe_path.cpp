#include "base/safe_path.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

bool is_in_proc(const Fd& directory) {
  struct statfs type {};
  return fstatfs(directory.get(), &type) == 0 && type.f_type == PROC_SUPER_MAGIC;
}

std::string absolute(const std::string& path) {
  std::array<char, PATH_MAX> here{};
  return path.starts_with('/') || getcwd(here.data(), here.size()) == nullptr ? path
                                                                              : here.data() + ("/" + path);
}

}  // namespace

SafePath::SafePath(std::string path) : path_(std::move(path)), absolute_path_(absolute(path_)) {
  const auto start_at = [&](const char* folder) {
    directory_ = Fd(::open(folder, O_PATH | O_CLOEXEC));
    if (!directory_) fail("cannot write {}: {}", path_, error_text(errno));
  };
  // The working directory may hang, and so is touched only if the path leads through it.
  if (!path_.starts_with('/')) start_at(".");
  std::vector<std::string> ahead;  // the last one first
  const auto go_by = [&](const std::string& route) {
    if (route.starts_with('/')) start_at("/");
    const std::vector<std::string> components = split(route, "/");
    ahead.insert(ahead.end(), components.rbegin(), components.rend());
  };
  go_by(path_);
  for (int links = 0; !ahead.empty();) {
    name_ = std::move(ahead.back());
    ahead.pop_back();
    // The links in /proc are the kernel's own, and only it can follow them.
    is_descriptor_ = is_in_proc(directory_);
    Fd next(openat(directory_.get(), name_.c_str(), O_PATH | O_CLOEXEC | (is_descriptor_ ? 0 : O_NOFOLLOW)));
    if (!next && errno == ENOENT && ahead.empty()) return;
    struct stat status {};
    if (!next || fstat(next.get(), &status) != 0) fail("cannot write {}: {}", path_, error_text(errno));
    if (!S_ISLNK(status.st_mode)) {
      if (ahead.empty() && !S_ISDIR(status.st_mode)) return;
      directory_ = std::move(next);
      continue;
    }
    if (status.st_uid != 0 && status.st_uid != geteuid())
      fail("will not write {}: {} is a symbolic link that user {} made", path_, name_, status.st_uid);
    std::array<char, PATH_MAX> target{};
    const ssize_t length = readlinkat(next.get(), "", target.data(), target.size());
    if (length <= 0 || ++links > 40) fail("cannot write {}: {}", path_, error_text(ELOOP));
    go_by({target.data(), static_cast<size_t>(length)});
  }
  fail("cannot write {}: {}", path_, error_text(path_.empty() ? ENOENT : EISDIR));
}

Fd SafePath::open(int flags, mode_t mode, const std::string& suffix) const {
  return Fd(openat(directory_.get(), (name_ + suffix).c_str(),
                   flags | O_CLOEXEC | O_NOCTTY | (is_descriptor_ ? 0 : O_NOFOLLOW), mode));
}

bool SafePath::exists(const std::string& suffix) const {
  struct stat status {};
  return fstatat(directory_.get(), (name_ + suffix).c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool SafePath::is_plain() const {
  struct stat status {};
  return fstatat(directory_.get(), name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
         S_ISREG(status.st_mode);
}

void SafePath::follow_folder() {
  try {
    SafePath now(absolute_path_);
    if (!is_descriptor_ && now.name_ == name_) directory_ = std::move(now.directory_);
  } catch (const Failure&) {
    // Until there is a folder at the path again, the old one serves.
  }
}

bool SafePath::still_names(const Fd& file) {
  follow_folder();
  struct stat named {};
  struct stat opened {};
  return is_descriptor_ ||
         (fstatat(directory_.get(), name_.c_str(), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
          fstat(file.get(), &opened) == 0 && named.st_dev == opened.st_dev && named.st_ino == opened.st_ino);
}

void SafePath::rename(const std::string& from_suffix, const std::string& to_suffix) const {
  if (renameat(directory_.get(), (name_ + from_suffix).c_str(), directory_.get(),
               (name_ + to_suffix).c_str()) != 0) {
    fail("cannot replace {}{}: {}", path_, to_suffix, error_text(errno));
  }
}

void SafePath::remove(const std::string& suffix) const {
  unlinkat(directory_.get(), (name_ + suffix).c_str(), 0);
}

bool is_private(const Fd& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & 077U) == 0;
}

void make_private(const Fd& file, const std::string& path) {
  if (is_private(file)) return;
  // A file system that knows no owners, or that gives root another, refuses this and may still take the mode.
  [[maybe_unused]] const int refused = fchown(file.get(), geteuid(), static_cast<gid_t>(-1));
  struct statfs system {};
  const bool has_no_modes = fstatfs(file.get(), &system) == 0 &&
                            (system.f_type == MSDOS_SUPER_MAGIC || system.f_type == EXFAT_SUPER_MAGIC);
  if (fchmod(file.get(), 0600) != 0 && !has_no_modes)
    fail("will not write {}: others can read it, and that cannot be changed: {}", path, error_text(errno));
}

}  // namespace kerntop
