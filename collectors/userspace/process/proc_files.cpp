#include "collectors/userspace/process/proc_files.hpp"

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/text.hpp"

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

}  // namespace kerntop
