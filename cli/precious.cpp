#include "cli/precious.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/failure.hpp"
#include "recording/record_layout.hpp"

namespace kerntop {
namespace {

// A terminal, or /dev/null, /dev/zero, /dev/full or /dev/kmsg.
bool takes_text(dev_t device) {
  constexpr std::array kHarmlessMinors{3U, 5U, 7U, 11U};
  const unsigned kind = major(device);
  if (kind == MEM_MAJOR) return std::ranges::count(kHarmlessMinors, minor(device)) != 0;
  if (kind == TTY_MAJOR || kind == TTYAUX_MAJOR) return true;
  if (kind >= UNIX98_PTY_SLAVE_MAJOR && kind < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT) return true;
  std::error_code unknown;
  const std::string link = fmt::format("/sys/dev/char/{}:{}/subsystem", kind, minor(device));
  return std::filesystem::read_symlink(link, unknown).filename() == "tty";
}

bool is_kernel_setting(const Fd& file) {
  constexpr std::array<uint32_t, 8> kTypes{PROC_SUPER_MAGIC,    SYSFS_MAGIC,   CGROUP_SUPER_MAGIC,
                                           CGROUP2_SUPER_MAGIC, DEBUGFS_MAGIC, TRACEFS_MAGIC,
                                           SECURITYFS_MAGIC,    EFIVARFS_MAGIC};
  struct statfs system {};
  return fstatfs(file.get(), &system) == 0 &&
         std::ranges::count(kTypes, static_cast<uint32_t>(system.f_type)) != 0;
}

// Empty for text. No list of formats is whole, but all that are not text soon have a control character.
std::string kind_of_content(const Fd& file) {
  std::array<char, 256> block{};
  const ssize_t count = pread(file.get(), block.data(), block.size(), 0);
  const std::string_view head(block.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
  if (head.starts_with(kRecordingMagic) || head.starts_with("PERFILE2") ||
      head.starts_with("\x17\x08\x44trac"))
    return "a recording or a trace";
  const bool is_text = std::ranges::all_of(head, [](unsigned char byte) {
    return byte >= ' ' || (byte >= '\a' && byte <= '\r') || byte == '\x1b';
  });
  return is_text ? "" : "not text, and may be a packed trace or other data";
}

std::string what_is_precious(const SafePath& path) {
  const Fd place = path.open(O_PATH, 0);
  struct stat status {};
  if (!place || fstat(place.get(), &status) != 0) return {};
  if (S_ISBLK(status.st_mode)) return "a disk; -o names the file for the report, and -t disk shows disks";
  if (S_ISCHR(status.st_mode)) return takes_text(status.st_rdev) ? "" : "a device";
  if (!S_ISREG(status.st_mode)) return {};
  if (is_kernel_setting(place)) return "a setting of the kernel's";
  return kind_of_content(path.open(O_RDONLY | O_NONBLOCK, 0));
}

}  // namespace

void refuse_if_precious(const SafePath& path) {
  if (const std::string what = what_is_precious(path); !what.empty())
    fail("will not overwrite {}: it is {}", path.path(), what);
}

}  // namespace kerntop
