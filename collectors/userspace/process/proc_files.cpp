#include "collectors/userspace/process/proc_files.hpp"

#include <unistd.h>

#include <ctime>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace kerntop {

std::string unreadable_memory_text(int error) {
  if (error == EACCES || error == EPERM)
    return "no permission to read its memory (that takes root, or CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH)";
  return "cannot read its memory: " + error_text(error);
}

std::string proc_path(int32_t tid, std::string_view name) { return fmt::format("/proc/{}/{}", tid, name); }

std::vector<std::string> stat_fields(int32_t pid) {
  const std::string stat = read_file(proc_path(pid, "stat")).value_or("");
  return split(stat.substr(stat.rfind(')') + 1), " ");
}

int64_t start_monotonic_ns(int32_t pid) {
  constexpr size_t kStartTime = 19;
  const std::vector<std::string> fields = stat_fields(pid);
  if (fields.size() <= kStartTime) return 0;
  timespec since_boot{};
  const int64_t now_ns = monotonic_ns();
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  const int64_t started_ns = std::stoll(fields[kStartTime]) * (kSecond / sysconf(_SC_CLK_TCK));
  return now_ns - (since_boot.tv_sec * kSecond + since_boot.tv_nsec - started_ns);
}

}  // namespace kerntop
