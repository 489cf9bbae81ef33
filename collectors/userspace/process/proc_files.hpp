#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kerntop {

// Why a process's memory could not be opened, with the remedy.
std::string unreadable_memory_text(int error);
// Such as /proc/811/maps. A thread's id will do for its process's, and still does when the leader has exited.
std::string proc_path(int32_t tid, std::string_view name);
// The fields of /proc/PID/stat that follow the name, or none.
std::vector<std::string> stat_fields(int32_t pid);
// When the process began, by monotonic_ns(), or a little before. 0 if it has ended.
int64_t start_monotonic_ns(int32_t pid);

}  // namespace kerntop
