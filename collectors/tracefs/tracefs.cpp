#include "collectors/tracefs/tracefs.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "base/units.hpp"
#include "collectors/loading/privileges.hpp"
#include "collectors/tracefs/libtracefs.hpp"

namespace kerntop {
namespace {

constexpr std::string_view kOurs = "kerntop-";
constexpr const char* kNeedsRoot = "no permission to use tracefs; run as root (sudo kerntop)";

Fd find_or_mount() {
  Fd usual(open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct statfs type {};
  if (usual && fstatfs(usual.get(), &type) == 0 && type.f_type == TRACEFS_MAGIC &&
      (type.f_flags & MS_RDONLY) == 0)
    return usual;

  // glibc has functions for these calls only since 2.36.
  const Fd context(static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!context && errno == ENODEV) fail("this kernel has no tracefs (it needs CONFIG_FTRACE)");
  if (!context || syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
    Tracefs::fail_to("mount tracefs", errno);
  Fd detached(static_cast<int>(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, 0)));
  if (!detached) Tracefs::fail_to("mount tracefs", errno);
  return detached;
}

}  // namespace

void Tracefs::fail_to(const std::string& action, int error) {
  if (error == EACCES || error == EPERM || error == ENOENT) {
    if (const std::string reason = lockdown_reason(); !reason.empty()) throw Failure(reason);
  }
  if (error == EACCES || error == EPERM) {
    if (geteuid() != 0) throw Failure(kNeedsRoot);
    fail("the kernel refused to {}: {} (a security policy or a container may forbid it)", action,
         error_text(error));
  }
  fail("cannot {}: {}", action, error_text(error));
}

// Between its creation and the opening of its first file, an instance looks abandoned. Makers share this
// lock and sweepers need it alone. Nobody waits long, since the holder might be stopped.
Fd Tracefs::lock_instances(int mode) const {
  Fd directory(open((path() + "/instances").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int attempt = 0; directory && attempt < 50; ++attempt) {
    if (flock(directory.get(), mode | LOCK_NB) == 0) return directory;
    wait_readable({}, 20 * kMillisecond);
  }
  return {};
}

Tracefs::Tracefs() : root_(find_or_mount()) {
  // Left to itself, the library would mount tracefs for the whole system.
  std::string directory = path();
  if (tracefs_set_tracing_dir(directory.data()) != 0) fail_to("use tracefs", errno);
  sweep();
}

std::string Tracefs::instance_prefix(int32_t pid) {
  struct stat pid_namespace {};
  stat("/proc/self/ns/pid", &pid_namespace);
  return fmt::format("{}{}-{:x}-", kOurs, pid, pid_namespace.st_ino);
}

std::vector<std::string> Tracefs::sweep() const {
  std::vector<std::string> names = list_directory(path() + "/instances");
  std::erase_if(names, [](const std::string& name) { return !name.starts_with(kOurs); });
  if (names.empty()) return names;
  if (const Fd alone = lock_instances(LOCK_EX)) {
    std::erase_if(
        names, [&](const std::string& name) { return rmdir((path() + "/instances/" + name).c_str()) == 0; });
  }
  return names;
}

}  // namespace kerntop
