#include "collectors/tabs/locks/inner_tids.hpp"

#include <fmt/core.h>

#include "base/handles.hpp"

namespace kerntop {

void InnerTids::begin_interval() {
  // A few milliseconds' worth. A larger process takes several intervals.
  constexpr int kMostFiles = 256;
  constexpr size_t kMostThreads = 16384;
  files_left_ = kMostFiles;
  searched_processes_.clear();
  if (read_threads_.size() < kMostThreads) return;
  read_threads_.clear();
  keys_.clear();
}

// A thread's status takes no lock of its own. Its line NSpid ends in the innermost id.
void InnerTids::search(const Label& process) {
  const int64_t now_ns = monotonic_ns();
  for (const int32_t global_tid : table_.global_tids(std::vector{process.pid})) {
    const auto info = table_.by_tid(global_tid, now_ns);
    if (!info || files_left_ == 0 || !read_threads_.insert(info->task.thread->key).second) continue;
    --files_left_;
    const std::string status = read_file(fmt::format("/proc/{}/status", info->task.thread->tid)).value_or("");
    const size_t line = status.find("\nNSpid:\t");
    if (line == std::string::npos) continue;
    const size_t last = status.rfind('\t', status.find('\n', line + 1));
    keys_[mix(process.key, std::strtoul(&status[last], nullptr, 10))] = info->task.thread->key;
  }
}

uint64_t InnerTids::find(const Label& process, uint32_t inner_tid) {
  const auto known = [&] {
    const uint64_t* key = keys_.find(mix(process.key, inner_tid));
    return key != nullptr && table_.by_key(*key) ? *key : 0;
  };
  if (known() == 0 && searched_processes_.insert(process.key).second) search(process);
  return known();
}

}  // namespace kerntop
