#include "collectors/userspace/target_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/failure.hpp"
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

TargetMemory::TargetMemory(int32_t tid) : memory_(open(proc_path(tid, "mem").c_str(), O_RDONLY | O_CLOEXEC)) {
  if (memory_) pages_ = Fd(open(proc_path(tid, "pagemap").c_str(), O_RDONLY | O_CLOEXEC));
  if (!pages_) error_ = errno;
}

std::string TargetMemory::read(uint64_t address, size_t bytes) const {
  const auto page = static_cast<uint64_t>(page_bytes());
  if (bytes == 0 || address > INT64_MAX - bytes) return {};
  const uint64_t first = address / page;
  std::vector<uint64_t> entries((address + bytes - 1) / page - first + 1);
  if (pread(pages_.get(), entries.data(), entries.size() * sizeof(uint64_t),
            static_cast<off_t>(first * sizeof(uint64_t))) <= 0)
    return {};
  const auto is_there = [&](size_t index) { return index < entries.size() && entries[index] >> 62U != 0; };

  std::string copy;
  for (size_t index = 0; index < entries.size(); ++index) {
    if (!is_there(index)) continue;
    const uint64_t from = std::max(address, (first + index) * page);
    while (is_there(index + 1)) ++index;
    const uint64_t to = std::min(address + bytes, (first + index + 1) * page);
    const size_t before = copy.size();
    copy.resize(to - address);
    const ssize_t count = pread(memory_.get(), &copy[from - address], to - from, static_cast<off_t>(from));
    if (count == static_cast<ssize_t>(to - from)) continue;
    copy.resize(count > 0 ? from - address + static_cast<size_t>(count) : before);
    break;
  }
  return copy;
}

}  // namespace kerntop
