#include "collectors/tabs/blame/limits.hpp"

#include "collectors/probes/stalls.hpp"

namespace kerntop {
namespace {

constexpr int64_t kLookEveryNs = 10 * kSecond;
// A task can sleep for two seconds on one breach of memory.high, and statistics lag by as much.
constexpr int64_t kRecentNs = 2500 * kMillisecond;
constexpr Value kLeastGrowthBytes = 8 << 20;

bool is_above_high(const limit_record& limit) {
  return limit.type == LIMIT_MEMORY_HIGH && limit.used_bytes > limit.value;
}

double allowance(const limit_record& limit) {
  return static_cast<double>(limit.value) /
         static_cast<double>(limit.type == LIMIT_CPU_MAX ? limit.period_ns : 1);
}

}  // namespace

Limits::Limits(Kernel& kernel, LimitProbe& probe)
    : tasks_(kernel.bpf_tasks()), probe_(probe), details_(kernel.cgroups()) {}

bool Limits::is_recent(int64_t time_ns) const { return time_ns != 0 && time_ns >= now_ns_ - kRecentNs; }

void Limits::note_limit(const limit_record& record) {
  const uint64_t key = mix(record.cgroup, record.type);
  Limit& limit = limits_[key];
  if (limit.seen_ns != now_ns_) {
    // The first look only finds what later ones compare with.
    const uint64_t new_hits = previous_ns_ != 0 ? record.hits - limit.latest.hits : 0;
    if (new_hits != 0 || is_above_high(record)) {
      limit.hit_ns = now_ns_;
      limit.new_hits = new_hits;
    }
    limit.latest = record;
    limit.cgroup = tasks_.names().cgroup(record.cgroup);
    limit.seen_ns = now_ns_;
  }
  const auto info = tasks_.table().by_key(record.task);
  if (!info || !info->task.cgroup) return;
  Member& member = members_[info->task.cgroup->key];
  if (std::exchange(member.seen_ns, now_ns_) != now_ns_) member.limits.clear();
  if (std::find(member.limits.begin(), member.limits.end(), key) == member.limits.end())
    member.limits.push_back(key);
}

void Limits::note_size(const limit_record& record) {
  Size& size = sizes_[record.task];
  const auto bytes = static_cast<Value>(record.value);
  if (previous_ns_ != 0) size.growth_bytes = size.growth_bytes * 3 / 4 + bytes - size.bytes;
  size = {record.task, bytes, std::max<Value>(size.growth_bytes, 0), now_ns_};
}

void Limits::find_growers() {
  growers_.clear();
  sizes_.for_each([&](uint64_t key, const Size& size) {
    const auto info = size.growth_bytes >= kLeastGrowthBytes ? tasks_.table().by_key(key) : std::nullopt;
    if (info)
      growers_.push_back({.culprit = CulpritLabels::of(info->task, false),
                          .weight = static_cast<double>(size.growth_bytes)});
  });
}

// A cgroup that streams through files is at its limit too, but would read no less with a higher one.
void Limits::measure_refaults(const DiskBatches& disks) {
  constexpr size_t kMostAsked = 16;
  std::vector<LabelPtr> full;
  limits_.for_each([&](uint64_t /*key*/, const Limit& limit) {
    const bool near = previous_ns_ == 0 && limit.latest.used_bytes >= limit.latest.value / 10 * 9;
    if (limit.latest.type != LIMIT_CPU_MAX && (near || is_recent(limit.hit_ns)) && full.size() < kMostAsked)
      full.push_back(limit.cgroup);
  });
  if (full.empty()) return;
  const auto is_thrashing = [&](const Label& cgroup, Value refaults) {
    Value read_bytes = 0;
    for (const auto& batch : disks) {
      for (const DiskUse& use : batch->uses)
        read_bytes += use.operation == DISK_READ && is_within(use.task.cgroup, cgroup) ? use.bytes : 0;
    }
    return refaults * page_bytes() > read_bytes / 4;
  };
  for (const LabelPtr& cgroup : details_.ask(full)) {
    const auto* pages = cgroup->field<int64_t>("refaults");
    Refaults& known = refaults_[cgroup->key];
    // An answer that is late leaves the last one standing.
    if (pages == nullptr || std::exchange(known.answer, cgroup) == cgroup) continue;
    const Value before = std::exchange(known.pages, *pages);
    if (std::exchange(known.read_ns, now_ns_) != previous_ns_ || before == kUnknown) continue;
    known.measured_ns = now_ns_;
    if (is_thrashing(*cgroup, *pages - before)) known.thrashed_ns = now_ns_;
  }
  // Until a cgroup's own count has been read twice, the machine's stands in.
  for (const LabelPtr& cgroup : full) {
    Refaults& known = refaults_[cgroup->key];
    known.asked_ns = now_ns_;
    if (previous_ns_ != 0 && !is_recent(known.measured_ns) && is_thrashing(*cgroup, machine_refaults_))
      known.thrashed_ns = now_ns_;
  }
}

// These scans are the machine's own, not those on behalf of a cgroup's limit.
void Limits::measure_machine() {
  const std::string statistics = read_file("/proc/vmstat").value_or("");
  const auto count = [&](const char* key) { return number_after(statistics, key).value_or(0); };
  const auto [scans, refaults, faults] =
      std::exchange(machine_counts_, {count("pgscan_kswapd ") + count("pgscan_direct "),
                                      count("workingset_refault_file ") + count("workingset_refault_anon "),
                                      count("pgmajfault ")});
  machine_reclaims_ = machine_counts_[0] > scans;
  machine_refaults_ = machine_counts_[1] - refaults;
  machine_thrashes_ = machine_reclaims_ && machine_refaults_ * 2 > machine_counts_[2] - faults;
}

void Limits::update(int64_t tick_ns, bool needed, const DiskBatches& disks) {
  if (!needed && now_ns_ != 0 && tick_ns - now_ns_ < kLookEveryNs) return;
  previous_ns_ = std::exchange(now_ns_, tick_ns);
  for (const limit_record& record : probe_.list())
    record.type == LIMIT_PROCESS_SIZE ? note_size(record) : note_limit(record);

  // A cgroup whose tasks have just exited is still asked about.
  const int64_t stale_ns = std::min(previous_ns_, now_ns_ - kRecentNs);
  limits_.erase_if([&](const Limit& limit) { return limit.seen_ns < stale_ns; });
  members_.erase_if([&](const Member& member) { return member.seen_ns < stale_ns; });
  refaults_.erase_if([&](const Refaults& known) { return known.asked_ns < stale_ns; });
  sizes_.erase_if([&](const Size& size) { return size.seen_ns != now_ns_; });
  measure_machine();
  measure_refaults(disks);
  find_growers();
}

const Limits::Limit* Limits::hit_limit(const Task& task, std::initializer_list<limit_type> types,
                                       bool or_tightest) {
  const Member* member = task.cgroup ? members_.find(task.cgroup->key) : nullptr;
  if (member == nullptr) return nullptr;
  const auto rank = [&](const Limit& limit) {
    return std::tuple(is_recent(limit.hit_ns) ? limit.hit_ns : 0,
                      is_recent(limit.hit_ns) ? limit.new_hits : 0, -allowance(limit.latest));
  };
  const Limit* worst = nullptr;
  for (const uint64_t key : member->limits) {
    const Limit* limit = limits_.find(key);
    if (limit == nullptr || std::find(types.begin(), types.end(), limit->latest.type) == types.end())
      continue;
    if ((or_tightest || is_recent(limit->hit_ns)) && (worst == nullptr || rank(*limit) > rank(*worst)))
      worst = limit;
  }
  return worst;
}

std::vector<Charge> Limits::charge(const Limit* limit) {
  constexpr std::array kKinds{Culprit::Kind::cpu_max, Culprit::Kind::memory_max, Culprit::Kind::memory_high};
  if (limit == nullptr) return {};
  return {{.culprit = CulpritLabels::named({kKinds.at(limit->latest.type)}, limit->cgroup), .weight = 1}};
}

std::vector<Charge> Limits::for_throttling(const Task& task) {
  return charge(hit_limit(task, {LIMIT_CPU_MAX}, true));
}

std::vector<Charge> Limits::for_memory_high(const Task& task) {
  return charge(hit_limit(task, {LIMIT_MEMORY_HIGH}, true));
}

std::vector<Charge> Limits::for_reclaim(const Task& task) {
  if (const Limit* limit = hit_limit(task, {LIMIT_MEMORY_MAX, LIMIT_MEMORY_HIGH})) return charge(limit);
  return machine_reclaims_ ? growers_ : std::vector<Charge>();
}

std::vector<Charge> Limits::for_thrashing(const Task& task, bool in_fault) {
  if (const Limit* limit = hit_limit(task, {LIMIT_MEMORY_MAX, LIMIT_MEMORY_HIGH})) {
    const Refaults* known = refaults_.find(limit->cgroup->key);
    const bool thrashes = known != nullptr && is_recent(known->thrashed_ns);
    if (thrashes || (in_fault && is_above_high(limit->latest))) return charge(limit);
  }
  return in_fault && machine_thrashes_ ? growers_ : std::vector<Charge>();
}

std::vector<Field> Limits::values(const Label& cgroup) {
  constexpr std::array kFields{"cpu_quota_ns", "memory_limit_bytes", "memory_high_bytes"};
  std::vector<Field> fields;
  limits_.for_each([&](uint64_t /*key*/, const Limit& limit) {
    if (limit.cgroup->key != cgroup.key) return;
    fields.push_back({kFields.at(limit.latest.type), static_cast<int64_t>(limit.latest.value)});
    if (limit.latest.type == LIMIT_CPU_MAX)
      fields.push_back({"cpu_period_ns", static_cast<int64_t>(limit.latest.period_ns)});
  });
  return fields;
}

}  // namespace kerntop
