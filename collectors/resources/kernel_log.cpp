// What went wrong in the last hour, by the kernel's log and counters. Reading the log consumes nothing.
#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "collectors/kernel/kernel.hpp"
#include "collectors/machine/disks.hpp"
#include "collectors/resources/round.hpp"
#include "collectors/tasks/bpf_tasks.hpp"
#include "collectors/tasks/containers.hpp"

namespace kerntop {
namespace {

constexpr int64_t kLookBackNs = 3600 * kSecond;
// Of each kind of event, and of each series of like ones.
constexpr size_t kMostSeries = 10;
constexpr size_t kMostTimes = 1000;

// Like events, told as one.
struct LogSeries {
  std::string alias;  // of a device, such as vg0/data
  LogEvent latest;
  std::deque<int64_t> times_ns;
  std::optional<Someone> who;
};

class KernelLog : public Watch {
 public:
  explicit KernelLog(Kernel& kernel)
      : capture_(kernel.capture()), in_pid_namespace_(kernel.bpf_tasks().in_pid_namespace()) {}

  void look(Round& round) override {
    const int64_t now_ns = round.census.time_ns;
    if (round.before == nullptr) open_log(now_ns);
    read_new_records(round);
    if (round.before == nullptr) read_counters(round);
    for (auto& [key, series] : series_) {
      while (!series.times_ns.empty() && now_ns - series.times_ns.front() > kLookBackNs)
        series.times_ns.pop_front();
    }
    std::erase_if(series_, [](const auto& entry) { return entry.second.times_ns.empty(); });
    for (const auto& [key, series] : series_) {
      round.logged.push_back(series.latest);
      if (series.latest.kind != logged::kTableFull) raise(round, key, series);
    }
    if (undated_kills_ > 0 && has_gap(now_ns))
      round.raise(concern_type::kLogged, 0, "")
          .set_text("event", logged::kUndatedKills)
          .set("count", undated_kills_);
    // Of processes that are alive, the log has little to tell.
    if (!capture_.names_tasks() && has_gap(now_ns)) round.blind.push_back(gap_text(now_ns));
  }

 private:
  void open_log(int64_t now_ns) {
    started_ns_ = now_ns;
    log_ = Fd(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!log_) {
      unreadable_ = error_text(errno);
      return;
    }
    // What `dmesg --clear` has cleared was dealt with, and is no gap.
    const std::optional<LogRecord> oldest = next_record();
    lseek(log_.get(), 0, SEEK_DATA);
    oldest_kept_ = oldest && oldest->number > 0 ? oldest->number : -1;
  }

  std::optional<LogRecord> next_record() {
    std::array<char, 8192> bytes;
    for (int attempt = 0; attempt < 8; ++attempt) {
      const ssize_t count = read(log_.get(), bytes.data(), bytes.size());
      if (count > 0) return LogRecord::parse({bytes.data(), static_cast<size_t>(count)});
      if (count == 0) unreadable_ = "it is empty";
      if (count == 0 || errno != EPIPE) break;
      overrun_ = true;
    }
    return std::nullopt;
  }

  void read_new_records(const Round& round) {
    constexpr int kMostRecords = 50'000;
    for (int count = 0; log_ && count < kMostRecords; ++count) {
      std::optional<LogRecord> record = next_record();
      if (!record) return;
      record->time_ns = std::min(record->time_ns - round.census.log_clock_lead_ns, monotonic_ns());
      // On a full log, each new record pushes an old one out, so the oldest may be another by now.
      constexpr int64_t kSlackRecords = 16;
      const bool is_oldest = oldest_kept_ >= 0 && record->number <= oldest_kept_ + kSlackRecords;
      oldest_kept_ = -1;
      if (std::exchange(overrun_, false) || is_oldest) whole_since_ns_ = record->time_ns;
      if (std::optional<LogEvent> event = events_.read(*record)) note(round, std::move(*event));
    }
  }

  [[nodiscard]] bool has_gap(int64_t now_ns) const {
    return !unreadable_.empty() || (whole_since_ns_ && now_ns - *whole_since_ns_ < kLookBackNs);
  }

  [[nodiscard]] std::string gap_text(int64_t now_ns) const {
    if (!unreadable_.empty())
      return "the kernel's log cannot be read (" + unreadable_ + "), so earlier troubles are unknown";
    const int64_t time_ns = whole_since_ns_.value_or(now_ns) + wall_offset_ns_;
    return "the kernel's log has been overwritten, so troubles before " + format_local(time_ns, "%H:%M:%S") +
           " are unknown";
  }

  // They tell of what the log may have lost.
  void read_counters(const Round& round) {
    if (!has_gap(round.census.time_ns)) return;
    undated_kills_ =
        number_after(read_file("/proc/vmstat").value_or(""), "oom_kill ").value_or(0) - logged_kills_;
    for (const std::string& device : list_directory("/sys/fs/ext4")) {
      const Value seconds = number_in("/sys/fs/ext4/" + device + "/last_error_time");
      const LogEvent error{.kind = logged::kFileSystemError,
                           .time_ns = seconds * kSecond - wall_offset_ns_,
                           .subject = device};
      if (seconds > 0 && !series_.contains(key_of(error))) note(round, error);
    }
  }

  static uint64_t key_of(const LogEvent& event) {
    return mix(mix(hash_text(event.kind), hash_text(event.subject)), hash_text(event.cgroup));
  }

  // The task is gone as a rule, and then only the log knows it.
  [[nodiscard]] std::optional<Someone> subject_of(const Round& round, const LogEvent& event) const {
    if (event.pid <= 0) return std::nullopt;
    if (const auto known = round.table.by_tid(event.pid, event.time_ns);
        known && known->task.thread->name == event.subject)
      return Someone{known->task, known->watched};
    const Filter& filter = capture_.filter;
    const std::string container = ContainerClue::of(event.cgroup).name;
    const Label process{.key = mix(key_of(event), static_cast<uint32_t>(event.pid)),
                        .name = event.subject,
                        .pid = in_pid_namespace_ ? 0 : event.pid,
                        .exited = true};
    const Task task{.process = std::make_shared<Label>(process),
                    .comm = named_label(event.subject),
                    .cgroup = event.cgroup.empty() ? nullptr : named_label(event.cgroup),
                    .container = container.empty() ? nullptr : named_label(container)};
    return Someone{task, !capture_.names_tasks() && filter.user.empty() &&
                             filter.admits_comm(event.subject) && filter.admits_cgroup(event.cgroup) &&
                             filter.admits_container(container)};
  }

  void note(const Round& round, LogEvent event) {
    if (event.kind == logged::kOomKill) ++logged_kills_;
    if (round.census.time_ns - event.time_ns > kLookBackNs) return;
    // The hooks tell of this kill too, and by another pid.
    if (event.kind == logged::kOomKill && in_pid_namespace_ && event.time_ns > started_ns_) return;
    std::optional<Someone> who = subject_of(round, event);
    if (!capture_.watches_all() && event.kind != logged::kTableFull && !(who && who->watched)) return;
    LogSeries& series = series_[key_of(event)];
    if (series.times_ns.empty() && event.pid <= 0 && event.subject.starts_with("dm-"))
      series.alias = Disks::label_at(event.subject, "/sys/class/block/" + event.subject)->text("alias");
    if (series.times_ns.size() == kMostTimes) series.times_ns.pop_front();
    series.times_ns.push_back(event.time_ns);
    series.who = std::move(who);
    series.latest = std::move(event);
    forget_oldest_beyond_limit(series.latest.kind);
  }

  void forget_oldest_beyond_limit(std::string_view kind) {
    std::vector<std::pair<int64_t, uint64_t>> alike;
    for (const auto& [key, series] : series_) {
      if (series.latest.kind == kind) alike.emplace_back(series.latest.time_ns, key);
    }
    if (alike.size() > kMostSeries) series_.erase(std::ranges::min(alike).second);
  }

  void raise(Round& round, uint64_t key, const LogSeries& series) {
    // A change of the time of day moves the dates, but the clocks' being read a moment apart must not.
    if (const int64_t offset_ns = wall_ns() - monotonic_ns(); std::abs(offset_ns - wall_offset_ns_) > kSecond)
      wall_offset_ns_ = offset_ns;
    const LogEvent& event = series.latest;
    Concern& concern = round.raise(concern_type::kLogged, key, event.subject);
    concern.set_text("event", event.kind)
        .set("time_ns", event.time_ns + wall_offset_ns_)
        .set("first_ns", series.times_ns.front() + wall_offset_ns_)
        .set("count", static_cast<int64_t>(series.times_ns.size()))
        .set("detail", event.detail);
    if (series.times_ns.size() >= 3)
      concern.set("third_last_ns", series.times_ns.end()[-3] + wall_offset_ns_);
    if (!series.alias.empty()) concern.set("alias", series.alias);
    if (event.amount != kUnknown) concern.set("amount", event.amount);
    if (!event.limit_cgroup.empty()) concern.set("limit_cgroup", event.limit_cgroup);
    if (event.limit_bytes != kUnknown) concern.set("limit_bytes", event.limit_bytes);
    if (event.leader_pid != 0) concern.set("leader_pid", int64_t{event.leader_pid});
    concern.involve(series.who, role::kVictim);
  }

  const Capture& capture_;
  bool in_pid_namespace_;
  int64_t wall_offset_ns_ = wall_ns() - monotonic_ns();
  int64_t started_ns_ = 0;
  Fd log_;
  std::string unreadable_;
  int64_t oldest_kept_ = -1;  // the number of the first record, if earlier ones were overwritten
  bool overrun_ = false;
  std::optional<int64_t> whole_since_ns_;
  LogEvents events_;
  std::map<uint64_t, LogSeries> series_;
  Value logged_kills_ = 0;
  Value undated_kills_ = 0;
};

}  // namespace

std::unique_ptr<Watch> watch_kernel_log(Kernel& kernel) { return std::make_unique<KernelLog>(kernel); }

}  // namespace kerntop
