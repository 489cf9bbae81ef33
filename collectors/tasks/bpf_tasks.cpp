#include "collectors/tasks/bpf_tasks.hpp"

#include <bpf/bpf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"
#include "bpf/tasks.skel.h"
#include "model/collector.hpp"

namespace kerntop {
namespace {

bool is_in_pid_namespace() {
  constexpr ino_t kInitialNamespace = 0xeffffffc;
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != kInitialNamespace;
}

std::string comm_text(const char* comm) { return {comm, strnlen(comm, COMM_BYTES)}; }

// A zombie has finished exiting. This file takes no lock of the task's.
bool is_still_exiting(int32_t tid) {
  const std::string status = read_file(fmt::format("/proc/{}/status", tid)).value_or("");
  const size_t at = status.find("\nState:\t");
  return at != std::string::npos && status[at + 8] != 'Z' && status[at + 8] != 'X';
}

}  // namespace

BpfTasks::BpfTasks(const Capture& capture, bool cgroup_v1, const std::atomic<int64_t>& interval_ns)
    : TaskSource(capture.filter),
      capture_(capture),
      interval_ns_(interval_ns),
      in_pid_namespace_(is_in_pid_namespace()),
      btf_(capture.lock_holds),
      bpf_(std::make_unique<Bpf<tasks_bpf>>(btf_)) {
  Bpf<tasks_bpf>& bpf = *bpf_;
  configure(bpf);
  set_filter(cgroup_v1);
  if (btf_.needs_basic_build())
    bpf_map__set_max_entries(bpf->maps.task_states, static_cast<uint32_t>(capture.most_threads));
  bpf.load();
  for (const int32_t pid : capture.filter.pids) {
    const uint8_t present = 1;
    bpf_map_update_elem(bpf_map__fd(bpf->maps.wanted_pids), &pid, &present, BPF_ANY);
  }
  ring_.emplace(bpf->maps.announcements, [this](std::string_view record) {
    const auto type = load<uint32_t>(record.data());
    if (type == ANNOUNCE_TASK) {
      apply(load<task_record>(record.data()));
    } else if (type == ANNOUNCE_GONE) {
      const auto gone = load<gone_record>(record.data());
      table().let_go(gone.key, static_cast<int64_t>(gone.time_ns));
    } else {
      names_.learn(record, monotonic_ns());
    }
  });
  bpf.attach_hooks();
  scan_.emplace(bpf->progs.scan);
  sizes_.emplace(bpf->progs.sizes);
  users_.emplace(bpf->progs.users);
  counters_.emplace(bpf->progs.counters);
  forgetter_.emplace(bpf->progs.forget);
  rescan();
  table().look_up_names(TaskTable::kFirstNamesNs);
  thread_ = start_thread("tasks", [this] { keep_up(); });
}

int64_t BpfTasks::spent_ns() const { return bpf_->spent_ns(); }

BpfTasks::~BpfTasks() {
  stop_.signal();
  thread_.join();
}

void BpfTasks::set_filter(bool cgroup_v1) {
  const Filter& filter = capture_.filter;
  auto& settings = *(*bpf_)->rodata;
  settings.use_memory_cgroup = cgroup_v1;
  settings.own_pids[0] = getpid();
  settings.own_pids[1] = capture_.watchdog_pid;
  settings.command_pid = capture_.command_pid;
  settings.filter_by_pid = !filter.pids.empty();
  bpf_map__set_max_entries((*bpf_)->maps.wanted_pids, static_cast<uint32_t>(filter.pids.size() + 1));
  filter.common_comm_prefix().copy(settings.comm_prefix, COMM_BYTES);

  const std::vector<std::string> components = filter.common_cgroup_components();
  settings.filter_cgroup_level = static_cast<int32_t>(components.size());
  uint64_t hash = 1;
  for (auto name = components.rbegin(); name != components.rend(); ++name) {
    for (const char byte : *name + '\0') hash = PATH_HASH_STEP(hash, byte);
  }
  settings.filter_cgroup_hash = hash;
}

void BpfTasks::share_maps(bpf_object* other) const {
  for (const char* name : {"task_states", "announcements", "announced_names"}) {
    bpf_map* map = bpf_object__find_map_by_name(other, name);
    if (map != nullptr &&
        bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(bpf_->object(), name)) != 0) {
      fail("cannot share the BPF map {}: {}", name, error_text(errno));
    }
  }
}

void BpfTasks::apply(const task_record& record) {
  TaskUpdate update;
  update.key = record.key;
  update.process_key = record.process_key;
  update.time_ns = static_cast<int64_t>(record.time_ns);
  update.start_ns = static_cast<int64_t>(record.start_ns);
  update.watched_since_ns = static_cast<int64_t>(record.watched_since_ns);
  update.global_tid = record.global_tid;
  update.tid = record.tid;
  update.pid = record.pid;
  update.parent_pid = record.parent_pid;
  update.comm = comm_text(record.comm);
  update.process_comm = comm_text(record.process_comm);
  update.cgroup = names_.cgroup(record.cgroup);
  update.uid = record.uid;
  update.watched = (record.flags & TASK_FLAG_WATCHED) != 0;
  update.exited = (record.flags & TASK_FLAG_EXITED) != 0;
  update.execed = (record.flags & TASK_FLAG_EXECED) != 0;
  update.lingers = true;
  update.process_exited = (record.flags & TASK_FLAG_PROCESS_EXITED) != 0;
  update.peak_rss_bytes = static_cast<Value>(record.peak_rss_pages) * page_bytes();
  table().apply(update);
  if (record.uid == 0 && record.tid == record.pid)
    root_started_ns_ = std::max(root_started_ns_, update.execed ? update.time_ns : update.start_ns);
  if ((record.flags & TASK_FLAG_SIBLINGS_CHANGED) != 0) stale_ = true;
}

void BpfTasks::rescan() {
  stale_ = false;
  const int64_t began = monotonic_ns();
  scan_->each<task_record>([this](const task_record& record) {
    // The ring holds the names of the record's cgroup, and perhaps newer word of its task.
    if (names_.cgroup(record.cgroup) == unknown_label()) ring_->drain();
    apply(record);
  });
  ring_->drain();
  table().bury_unlisted(began);
}

void BpfTasks::forget(loose_end what) {
  const std::lock_guard lock(forgetting_);
  (*bpf_)->bss->loose_end = what;
  forgetter_->run();
}

void BpfTasks::read_counters(const std::function<void(const counter_record&)>& visit) {
  counters_->each<counter_record>(visit);
}

void BpfTasks::sync() {
  const std::lock_guard lock(mutex_);
  ring_->drain();
  table().recheck_hung(is_still_exiting);
  table().look_up_names();
}

// A daemon gives up root soon after it starts, so that is when to look often, unless threads are very many.
void BpfTasks::check_users(int64_t now_ns) {
  constexpr int64_t kPauseForCost = 2000;
  const int64_t wanted_ns = std::max(users_checked_ns_ - root_started_ns_, users_cost_ns_ * kPauseForCost);
  const int64_t pause_ns = std::clamp(wanted_ns, kSecond, 10 * kSecond);
  if (now_ns - users_checked_ns_ < pause_ns) return;
  users_checked_ns_ = now_ns;
  const int64_t began_ns = thread_cpu_ns();
  users_->each<user_record>([this](const user_record& record) {
    table().set_user(record.process_key, static_cast<uint32_t>(record.uid));
  });
  users_cost_ns_ = thread_cpu_ns() - began_ns;
}

void BpfTasks::keep_up() {
  int64_t last_round = 0;
  int64_t patient_until = 0;
  for (unsigned round = 0; !wait_readable({stop_.fd()}, 0);) {
    const int64_t round_ns = poll_period_ns(interval_ns_);
    wait_readable({stop_.fd(), ring_->fd()}, round_ns);
    const std::lock_guard lock(mutex_);
    const int64_t now = monotonic_ns();
    try {
      ring_->drain();
      if (now - last_round < round_ns) continue;
      const int64_t missed = bpf_->take_lost();
      lost_ += missed;
      if (missed > 0 || stale_) rescan();
      check_users(now);
      table().look_up_names();
      table().revive_hung(now - round_ns, is_still_exiting);
    } catch (const std::exception&) {
      // Descriptors or memory have run out. A later listing makes up for what was missed.
      stale_ = true;
    }
    // After kerntop was stopped, the collectors have yet to ask about what happened meanwhile.
    const int64_t forgettable = now - 2 * interval_ns_ - kSecond;
    if (now - std::exchange(last_round, now) > 4 * round_ns) patient_until = now + 2 * interval_ns_ + kSecond;
    if (now < patient_until) continue;
    table().reclaim(forgettable);
    if (++round % 40 == 0) names_.reclaim(forgettable - 2 * static_cast<int64_t>(NAME_LIFETIME_NS));
  }
}

ThreadInfo BpfTasks::resolve(int32_t global_tid, int64_t time_ns) {
  if (auto info = table().by_tid(global_tid, time_ns)) return std::move(*info);
  return {in_pid_namespace_ ? outside_task() : Task::all(unknown_label()), capture_.watches_all()};
}

std::optional<std::vector<TaskSource::Size>> BpfTasks::sizes() {
  std::vector<Size> found;
  const Value page = page_bytes();
  sizes_->each<size_record>([&](const size_record& record) {
    if (const auto info = table().by_key(record.key); info && info->watched) {
      found.push_back({info->task, static_cast<Value>(record.rss_pages) * page,
                       static_cast<Value>(record.peak_rss_pages) * page});
    }
  });
  return found;
}

}  // namespace kerntop
