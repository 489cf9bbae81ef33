#include "collectors/tracefs/tracefs.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "base/units.hpp"
#include "collectors/probes/privileges.hpp"

// libtracefs 1.6's header is not valid C++.
extern "C" {
int tracefs_set_tracing_dir(char* tracing_dir);
tracefs_instance* tracefs_instance_create(const char* name);
int tracefs_instance_destroy(tracefs_instance* instance);
void tracefs_instance_free(tracefs_instance* instance);
}

namespace kerntop {
namespace {

constexpr std::string_view kOurs = "kerntop-";
constexpr const char* kNeedsRoot = "no permission to use tracefs; run as root (sudo kerntop)";

[[noreturn]] void fail_to(const std::string& action, int error) {
  if (const std::string reason = lockdown_reason(); !reason.empty()) throw Failure(reason);
  if (error == EACCES || error == EPERM) {
    if (geteuid() != 0) throw Failure(kNeedsRoot);
    fail("the kernel refused to {}: {} (a security policy or a container may forbid it)", action,
         error_text(error));
  }
  fail("cannot {}: {}", action, error_text(error));
}

Fd find_or_mount() {
  Fd usual(open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct statfs type {};
  if (usual && fstatfs(usual.get(), &type) == 0 && type.f_type == TRACEFS_MAGIC &&
      (type.f_flags & MS_RDONLY) == 0)
    return usual;

  const Fd context(fsopen("tracefs", FSOPEN_CLOEXEC));
  if (!context && errno == ENODEV) fail("this kernel has no tracefs (it needs CONFIG_FTRACE)");
  if (!context || fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
    fail_to("mount tracefs", errno);
  Fd detached(fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
  if (!detached) fail_to("mount tracefs", errno);
  return detached;
}

// Between its creation and the opening of its first file, an instance looks abandoned. Makers share this
// lock and sweepers need it alone. Nobody waits long, since the holder might be stopped.
Fd lock_instances(const std::string& root, int mode) {
  Fd directory(open((root + "/instances").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int attempt = 0; directory && attempt < 50; ++attempt) {
    if (flock(directory.get(), mode | LOCK_NB) == 0) return directory;
    wait_readable({}, 20 * kMillisecond);
  }
  return {};
}

}  // namespace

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
  if (const Fd alone = lock_instances(path(), LOCK_EX)) {
    std::erase_if(
        names, [&](const std::string& name) { return rmdir((path() + "/instances/" + name).c_str()) == 0; });
  }
  return names;
}

TraceInstance::TraceInstance(Tracefs& tracefs) : tracefs_(tracefs) {
  const std::lock_guard lock(tracefs.library_);
  const Fd shared = lock_instances(tracefs.path(), LOCK_SH);
  const std::string name = Tracefs::instance_prefix(getpid()) + std::to_string(++tracefs.instances_made_);
  path_ = tracefs.path() + "/instances/" + name + "/";
  instance_ = tracefs_instance_create(name.c_str());
  if (instance_ == nullptr) fail_to("make a tracefs instance", errno);
  // Whenever this closes, by kill -9 too, the kernel frees the buffer.
  free_buffer_ = open("free_buffer", O_WRONLY);
}

TraceInstance::~TraceInstance() {
  const std::lock_guard lock(tracefs_.library_);
  free_buffer_ = Fd();
  tracefs_instance_destroy(instance_);
  tracefs_instance_free(instance_);
}

bool TraceInstance::has(const std::string& file) const { return access((path_ + file).c_str(), F_OK) == 0; }

std::string TraceInstance::read(const std::string& file) const {
  return read_file(path_ + file).value_or("");
}

Fd TraceInstance::open(const std::string& file, int flags) const {
  return Fd(::open((path_ + file).c_str(), flags | O_CLOEXEC));
}

void TraceInstance::write(const std::string& file, const std::string& text) {
  const Fd setting = open(file, O_WRONLY);
  if (const int error = setting ? write_all(setting.get(), text) : errno)
    fail_to("set tracefs's " + file, error);
}

}  // namespace kerntop
