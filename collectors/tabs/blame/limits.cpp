#include "collectors/tabs/blame/limits.hpp"

#include "collectors/probes/stalls.hpp"

namespace kerntop {
namespace {

constexpr int64_t kLookEveryNs = 10 * kSecond;

bool is_above_high(const limit_record& limit) {
  return limit.type == LIMIT_MEMORY_HIGH && limit.used_bytes > limit.value;
}

double allowance(const limit_record& limit) {
  return static_cast<double>(limit.value) /
         static_cast<double>(limit.type == LIMIT_CPU_MAX ? limit.period_ns : 1);
}

Value bytes_read_in(const Label& cgroup, const DiskBatches& disks) {
  Value bytes = 0;
  for (const auto& batch : disks) {
    for (const DiskUse& use : batch->uses)
      bytes += use.operation == DISK_READ && is_within(use.task.cgroup, cgroup) ? use.bytes : 0;
  }
  return bytes;
}

}  // namespace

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
    limit.cgroup = source_.cgroup(record.cgroup);
    limit.seen_ns = now_ns_;
  }
  const auto info = tasks_.by_key(record.task);
  if (!info || !info->task.cgroup) return;
  Member& member = members_[info->task.cgroup->key];
  if (std::exchange(member.seen_ns, now_ns_) != now_ns_) member.limits.clear();
  if (std::find(member.limits.begin(), member.limits.end(), key) == member.limits.end())
    member.limits.push_back(key);
}

std::vector<LabelPtr> Limits::full_cgroups() {
  constexpr size_t kMostAsked = 16;
  std::vector<LabelPtr> full;
  limits_.for_each([&](uint64_t /*key*/, const Limit& limit) {
    // At the first look, no hits are known yet.
    const bool near = previous_ns_ == 0 && limit.latest.used_bytes >= limit.latest.value / 10 * 9;
    if (limit.latest.type != LIMIT_CPU_MAX && (near || is_recent(limit.hit_ns, now_ns_)) &&
        full.size() < kMostAsked)
      full.push_back(limit.cgroup);
  });
  return full;
}

void Limits::measure_refaults(const DiskBatches& disks) {
  const std::vector<LabelPtr> full = full_cgroups();
  if (full.empty()) return;
  for (const LabelPtr& cgroup : source_.details(full)) {
    const auto* pages = cgroup->field<int64_t>("refaults");
    Refaults& known = refaults_[cgroup->key];
    // An answer that is late leaves the last one standing.
    if (pages == nullptr || std::exchange(known.answer, cgroup) == cgroup) continue;
    const Value before = std::exchange(known.pages, *pages);
    if (std::exchange(known.read_ns, now_ns_) != previous_ns_ || before == kUnknown) continue;
    known.measured_ns = now_ns_;
    if (is_mostly_reread(*pages - before, bytes_read_in(*cgroup, disks))) known.thrashed_ns = now_ns_;
  }
  // Until a cgroup's own count has been read twice, the machine's stands in.
  for (const LabelPtr& cgroup : full) {
    Refaults& known = refaults_[cgroup->key];
    known.asked_ns = now_ns_;
    if (!is_recent(known.measured_ns, now_ns_) &&
        is_mostly_reread(machine_.refaulted_pages(), bytes_read_in(*cgroup, disks)))
      known.thrashed_ns = now_ns_;
  }
}

void Limits::update(int64_t tick_ns, bool needed, const DiskBatches& disks) {
  if (!needed && now_ns_ != 0 && tick_ns - now_ns_ < kLookEveryNs) return;
  previous_ns_ = std::exchange(now_ns_, tick_ns);
  std::vector<MemoryShortage::Size> sizes;
  for (const limit_record& record : source_.list()) {
    if (record.type == LIMIT_PROCESS_SIZE) {
      sizes.push_back({record.task, static_cast<Value>(record.value)});
    } else {
      note_limit(record);
    }
  }
  machine_.update(now_ns_, sizes, source_.vmstat());

  // A cgroup whose tasks have just exited is still asked about.
  const auto is_stale = [&](int64_t time_ns) {
    return time_ns < previous_ns_ && !is_recent(time_ns, now_ns_);
  };
  limits_.erase_if([&](const Limit& limit) { return is_stale(limit.seen_ns); });
  members_.erase_if([&](const Member& member) { return is_stale(member.seen_ns); });
  refaults_.erase_if([&](const Refaults& known) { return is_stale(known.asked_ns); });
  measure_refaults(disks);
}

const Limits::Limit* Limits::hit_limit(const Task& task, std::initializer_list<limit_type> types,
                                       bool or_tightest) {
  const Member* member = task.cgroup ? members_.find(task.cgroup->key) : nullptr;
  if (member == nullptr) return nullptr;
  const auto rank = [&](const Limit& limit) {
    const bool is_hit = is_recent(limit.hit_ns, now_ns_);
    return std::tuple(is_hit ? limit.hit_ns : 0, is_hit ? limit.new_hits : 0, -allowance(limit.latest));
  };
  const Limit* worst = nullptr;
  for (const uint64_t key : member->limits) {
    const Limit* limit = limits_.find(key);
    if (limit == nullptr || std::find(types.begin(), types.end(), limit->latest.type) == types.end())
      continue;
    if ((or_tightest || is_recent(limit->hit_ns, now_ns_)) &&
        (worst == nullptr || rank(*limit) > rank(*worst)))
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

std::vector<Charge> Limits::for_machine(const Task& task) const {
  std::vector<Charge> takers = machine_.takers(task);
  if (takers.empty() && machine_.reclaims())
    takers.push_back({.culprit = CulpritLabels::named({Culprit::Kind::memory_shortage}), .weight = 1});
  return takers;
}

std::vector<Charge> Limits::for_reclaim(const Task& task) {
  const Limit* limit = hit_limit(task, {LIMIT_MEMORY_MAX, LIMIT_MEMORY_HIGH});
  return limit != nullptr ? charge(limit) : for_machine(task);
}

std::vector<Charge> Limits::for_thrashing(const Task& task, PageWait wait) {
  // A page is in swap only because memory was short.
  if (wait == PageWait::swap_in) return for_reclaim(task);
  if (const Limit* limit = hit_limit(task, {LIMIT_MEMORY_MAX, LIMIT_MEMORY_HIGH})) {
    const Refaults* known = refaults_.find(limit->cgroup->key);
    const bool thrashes = known != nullptr && is_recent(known->thrashed_ns, now_ns_);
    if (thrashes || (wait == PageWait::fault && is_above_high(limit->latest))) return charge(limit);
  }
  if (!machine_.rereads()) return {};
  if (machine_.is_exhausted()) return for_machine(task);
  // With a large cache, files that do not fit in it are the reader's own affair, unless somebody is taking
  // it.
  return wait == PageWait::fault ? machine_.takers(task) : std::vector<Charge>();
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
