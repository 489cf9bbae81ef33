#include "collectors/tasks/proc_tasks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

std::string comm_of(int32_t tid) {
  std::string comm = read_file(fmt::format("/proc/{}/comm", tid)).value_or("");
  if (!comm.empty()) comm.pop_back();
  return comm;
}

Value kilobytes(const std::string& status, const char* key) {
  const auto amount = number_after(status, key);
  return amount ? *amount * 1024 : kUnknown;
}

std::optional<uint32_t> effective_uid(std::string_view status) {
  const auto words = split(status.substr(std::min(status.find("\nUid:"), status.size()), 48), "\n\t");
  const auto uid = words.size() >= 3 ? number_after(words[2], "") : std::nullopt;
  return uid ? std::optional(static_cast<uint32_t>(*uid)) : std::nullopt;
}

int32_t parent_of(int32_t pid) {
  return static_cast<int32_t>(
      number_after(read_file(fmt::format("/proc/{}/status", pid)).value_or(""), "PPid:").value_or(0));
}

// kerntop itself, or one of its helpers.
bool is_kerntops(int32_t pid, const std::string& comm) {
  for (int depth = 0; depth < 3 && comm.starts_with("kt-") && pid != getpid(); ++depth) pid = parent_of(pid);
  return pid == getpid();
}

}  // namespace

ProcTasks::ProcTasks(const Capture& capture, const Cgroups& cgroups, std::string why_no_bpf)
    : TaskSource(capture.filter), capture_(capture), cgroups_(cgroups), why_no_bpf_(std::move(why_no_bpf)) {
  list_all(monotonic_ns());
  table().look_up_names(TaskTable::kFirstNamesNs);
}

std::string ProcTasks::caveat() const {
  return "tasks come from /proc, so short-lived ones are [unknown] and have no RSS: " + why_no_bpf_;
}

bool ProcTasks::is_wanted(int32_t pid, const std::string& comm) const {
  const std::vector<int32_t>& pids = capture_.filter.pids;
  if (!pids.empty() && std::find(pids.begin(), pids.end(), pid) == pids.end()) return false;
  if (capture_.command_pid == 0)
    return !pids.empty() || (!is_kerntops(pid, comm) && pid != capture_.watchdog_pid);
  if (pid == capture_.command_pid) return comm != comm_of(getpid());
  while (pid > 1 && pid != capture_.command_pid) pid = parent_of(pid);
  return pid == capture_.command_pid;
}

std::optional<std::string> ProcTasks::learn(int32_t tid, int64_t now_ns) {
  std::optional<std::string> status = read_file(fmt::format("/proc/{}/status", tid));
  if (!status) return std::nullopt;
  TaskUpdate update;
  update.pid = static_cast<int32_t>(number_after(*status, "Tgid:").value_or(tid));
  update.global_tid = update.tid = tid;
  // /proc/PID/stat has the start time, but can block on an exec. A task seen to exit is not revived.
  const auto key_for = [&](int32_t id, LabelPtr Task::*kind) {
    const auto known = table().by_tid(id, now_ns);
    return known && !(known->task.*kind)->exited
               ? (known->task.*kind)->key
               : mix(static_cast<uint64_t>(now_ns), static_cast<uint32_t>(id));
  };
  if (tid != update.pid && !table().by_tid(update.pid, now_ns)) learn(update.pid, now_ns);
  update.key = key_for(tid, &Task::thread);
  update.process_key = key_for(update.pid, &Task::process);
  update.time_ns = now_ns;
  update.comm = comm_of(tid);
  update.process_comm = tid == update.pid ? update.comm : comm_of(update.pid);
  const std::string cgroup = cgroups_.path_in(read_file(fmt::format("/proc/{}/cgroup", tid)).value_or(""));
  if (!cgroup.empty()) update.cgroup = named_label(cgroup);
  update.uid = effective_uid(*status);
  update.watched = is_wanted(update.pid, update.process_comm);
  table().apply(update);
  return status;
}

void ProcTasks::list_all(int64_t now_ns) {
  const std::vector<std::string> entries = list_directory("/proc");
  if (entries.empty() && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
    fail("cannot list /proc: {}", error_text(errno));
  sizes_.clear();
  for (const std::string& entry : entries) {
    const auto pid = static_cast<int32_t>(number_after(entry, "").value_or(0));
    const auto status = pid > 0 ? learn(pid, now_ns) : std::nullopt;
    if (!status) continue;
    for (const std::string& thread : list_directory(fmt::format("/proc/{}/task", pid))) {
      if (thread != entry) learn(std::stoi(thread), now_ns);
    }
    const auto info = table().by_tid(pid, now_ns);
    if (info && info->watched && kilobytes(*status, "VmRSS:") != kUnknown) {
      sizes_.push_back({info->task, kilobytes(*status, "VmRSS:"), kilobytes(*status, "VmHWM:")});
    }
  }
  table().reclaim(now_ns - 10 * kSecond);
  table().bury_unlisted(now_ns);
  listed_ns_ = now_ns;
}

void ProcTasks::sync() {
  const std::lock_guard lock(mutex_);
  if (const int64_t now = monotonic_ns(); now - listed_ns_ > kSecond) list_all(now);
  table().look_up_names();
}

ThreadInfo ProcTasks::resolve(int32_t global_tid, int64_t time_ns) {
  const std::lock_guard lock(mutex_);
  auto info = table().by_tid(global_tid, time_ns);
  if (!info || info->task.thread->exited || (!info->watched && global_tid == capture_.command_pid)) {
    if (learn(global_tid, monotonic_ns())) info = table().by_tid(global_tid, time_ns);
  }
  // What the kernel traces for a command is the command's, by inheritance.
  const Filter& filter = capture_.filter;
  const bool only_by_descent = capture_.command_pid != 0 && filter.comm.empty() && filter.cgroup.empty() &&
                               filter.container.empty() && filter.user.empty();
  return info.value_or(ThreadInfo{Task::all(unknown_label()), capture_.watches_all() || only_by_descent});
}

std::optional<std::vector<TaskSource::Size>> ProcTasks::sizes() {
  const std::lock_guard lock(mutex_);
  list_all(monotonic_ns());
  return sizes_;
}

}  // namespace kerntop
