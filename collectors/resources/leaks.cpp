#include "collectors/resources/leaks.hpp"

#include "collectors/kernel/kernel.hpp"

namespace kerntop {
namespace {

constexpr int64_t kLeakForgottenNs = 120 * kSecond;
// Growth that has been seen only briefly is told only if it is about to matter.
constexpr int64_t kBriefNs = 10 * kSecond;
constexpr int64_t kSoonNs = 600 * kSecond;
constexpr int64_t kFarNs = 6 * 3600 * kSecond;

bool is_worth_telling(const Pool& pool, const Growth& growth) {
  constexpr Value kLeastGainedBytes = 256 << 10;
  return growth.gained >= kLeastGainedBytes &&
         growth.time_for_ns(pool.room()) < (growth.span_ns < kBriefNs ? kSoonNs : kFarNs);
}

// The form that the kernel's statistics count it under. Small packets are in the slab.
bool counts_as(std::string_view held, std::string_view form) {
  if (held == held_as::kSockets && form == held_as::kSlab) return true;
  return held == form || (form == held_as::kKernel && (held == held_as::kPipes || held == held_as::kSockets));
}

uint64_t form_key(const Pool& pool, std::string_view form) { return mix(pool.key, hash_text(form)); }

Concern& raise_leak(Round& round, uint64_t key, const Pool& pool, std::string_view form, Value bytes,
                    const Growth& growth) {
  return round.raise(concern_type::kLeak, key, pool.cgroup)
      .set_text("form", form)
      .set("bytes", bytes)
      .set("gained", growth.gained)
      .set("span_ns", growth.span_ns)
      .set("per_hour", growth.per_hour())
      .set("room", pool.room())
      .set("limit", pool.limit)
      .set("left_ns", growth.time_for_ns(pool.room()));
}

HotSpots::Target all_threads_of(const Round& round, uint64_t process) {
  constexpr size_t kMostThreads = 32;
  HotSpots::Target target{process, round.pid_of(process)};
  for (const std::string& tid : list_directory(fmt::format("/proc/{}/task", target.pid))) {
    if (const auto number = number_after(tid, ""); number && target.tids.size() < kMostThreads)
      target.tids.push_back(static_cast<int32_t>(*number));
  }
  return target;
}

}  // namespace

std::vector<std::pair<const MemoryHolding*, Growth>> Leaks::follow(
    const Round& round, const std::vector<MemoryHolding>& holdings) {
  std::vector<std::pair<const MemoryHolding*, Growth>> growing;
  for (const MemoryHolding& holding : holdings) {
    const auto [followed, is_new] = followed_.insert(holding.key);
    Trend& trend = followed->trend;
    if (is_new) followed->first_ns = holding.time_ns;
    if (trend.latest_ns() == 0 && !is_new && holding.bytes > followed->bytes) {
      // It did not grow until now, and so one step must not pass for a rate.
      trend.add(std::max(followed->first_ns, followed->time_ns - kBriefNs / 4), followed->bytes);
      trend.add(followed->time_ns, followed->bytes);
    }
    if (trend.latest_ns() != 0) trend.add(holding.time_ns, holding.bytes);
    if (trend.latest_ns() - trend.rose_ns() > kLeakForgottenNs) trend = {};
    followed->bytes = holding.bytes;
    followed->time_ns = holding.time_ns;
    followed->seen_ns = round.census.time_ns;
    if (const std::optional<Growth> growth = trend.growth()) growing.emplace_back(&holding, *growth);
  }
  followed_.erase_if([&](const Followed& each) { return each.seen_ns != round.census.time_ns; });
  return growing;
}

void Leaks::raise_held(Round& round, const Pool& pool, const MemoryHolding& holding, const Growth& growth) {
  const auto who = holding.process != nullptr ? round.who(holding.process->key) : std::nullopt;
  if (holding.process != nullptr && !(who && who->watched)) return;
  Concern& concern = raise_leak(round, holding.key, pool, holding.form, holding.bytes, growth);
  concern.set("place", holding.place);
  if (holding.process == nullptr) return;
  concern.set("age_ns", round.census.time_ns - static_cast<int64_t>(holding.process->start_ns));
  concern.involve(who, role::kUser, holding.bytes);
  if (holding.form != held_as::kHeap) {
    round.wants_open_files = round.wants_open_files || holding.form != held_as::kPageTables;
    return;
  }
  const uint64_t process = holding.process->key;
  if (const HotSpot* spot = first_touches_.find(process, 0)) {
    spot->describe(concern);
  } else if (growth.span_ns >= kBriefNs && growth.time_for_ns(pool.room()) < kSoonNs) {
    first_touches_.ask({all_threads_of(round, process)});
  }
}

std::string Leaks::kernel_grower(std::string_view form, const Growth& growth) {
  // The pause after a reading, as a multiple of its cost.
  constexpr int64_t kPause = 1000;
  if (form != held_as::kSlab && form != held_as::kKernel) return {};
  KernelGrower& grower = kernel_growers_[form];
  if (const int64_t now_ns = monotonic_ns(); now_ns >= grower.next_ns) {
    const CpuTimer timer;
    const std::vector<NamedBytes> all = form == held_as::kSlab
                                            ? slab_caches(read_file("/proc/slabinfo").value_or(""))
                                            : vmalloc_owners(read_file("/proc/vmallocinfo").value_or(""));
    if (grower.first.empty() || now_ns - grower.next_ns > kLeakForgottenNs) {
      grower = {.first_ns = now_ns};
      for (const NamedBytes& each : all) grower.first[each.name] = each.bytes;
    }
    grower.largest = {};
    for (const NamedBytes& each : all) {
      if (const Value gained = each.bytes - grower.first[each.name]; gained > grower.largest.bytes)
        grower.largest = {each.name, gained};
    }
    grower.span_ns = now_ns - grower.first_ns;
    grower.next_ns = now_ns + timer.spent_ns() * kPause;
  }
  const bool explains =
      grower.span_ns > 0 && Growth{grower.largest.bytes, grower.span_ns}.per_hour() >= growth.per_hour() / 2;
  return explains ? grower.largest.name : "";
}

void Leaks::raise_unowned(Round& round, const Pool& pool, std::string_view form, const Growth& growth) {
  // These sums tremble with every process that comes and goes, the heaps' most of all.
  constexpr int64_t kLeastSpanNs = 3 * kSecond;
  constexpr int64_t kLeastHeapSpanNs = 60 * kSecond;
  if (growth.span_ns < (form == held_as::kHeap ? kLeastHeapSpanNs : kLeastSpanNs)) return;
  // So do the free pages that each CPU keeps, which pass for the kernel's.
  constexpr Value kLeastPart = 200;
  if (pool.key == 0 && (growth.gained < pool.limit / kLeastPart || !round.kernel.capture().watches_all()))
    return;
  Concern& concern = raise_leak(round, form_key(pool, form), pool, form, pool.forms.at(form), growth);
  concern.set("place", kernel_grower(form, growth));
  if (pool.key == 0) return;
  for (const census_process& process : round.census.processes) {
    if (process.memory.cgroup == pool.key)
      concern.involve(round.who(process.key), role::kVictim, static_cast<Value>(process.heap_pages));
  }
}

void Leaks::raise(Round& round, const std::map<uint64_t, Pool>& pools,
                  const std::vector<std::pair<const MemoryHolding*, Growth>>& growing) {
  for (const auto& [key, pool] : pools) {
    for (const auto& [form, bytes] : pool.forms) {
      // In the first round other tabs are still starting, and what they take from the kernel is no leak.
      if (round.before == nullptr && (form == held_as::kKernel || form == held_as::kSlab)) continue;
      form_trends_[form_key(pool, form)].add(pool.time_ns, bytes);
    }
  }
  form_trends_.erase_if(
      [&](const Trend& trend) { return round.census.time_ns - trend.latest_ns() > kLeakForgottenNs; });
  const Pool& machine = pools.at(0);
  explain(round, growing);
  for (const auto& [holding, growth] : growing) {
    // To map more of what is shared takes no more memory.
    if (holding->form == held_as::kShared && !form_trends_[form_key(machine, held_as::kShared)].growth())
      continue;
    const auto own = pools.find(holding->process != nullptr ? holding->process->memory.cgroup : 0);
    const Pool& nearest = own != pools.end() && own->second.room() < machine.room() ? own->second : machine;
    if (is_worth_telling(nearest, growth)) raise_held(round, nearest, *holding, growth);
  }
  for (const auto& [key, pool] : pools) {
    for (const auto& [form, bytes] : pool.forms) {
      const std::optional<Growth> growth = form_trends_[form_key(pool, form)].growth();
      if (!growth || !is_worth_telling(pool, *growth)) continue;
      round.wants_open_files = round.wants_open_files || form != held_as::kHeap;
      Value explained = 0;
      for (const auto& [holding, its_growth] : growing)
        explained += holding->is_in(pool) && counts_as(holding->form, form) ? its_growth.per_hour() : 0;
      if (explained < growth->per_hour() / 3) raise_unowned(round, pool, form, *growth);
    }
  }
}

// Its faults are sampled from the first round on, since --explain gets only one frame.
void Leaks::explain(Round& round, const std::vector<std::pair<const MemoryHolding*, Growth>>& growing) {
  const int32_t pid = round.kernel.explained_pid();
  const std::vector<int32_t> tids = pid != 0 ? round.table.global_tids({pid}) : std::vector<int32_t>();
  const auto thread = tids.empty() ? std::nullopt : round.table.by_tid(tids[0], round.census.time_ns);
  if (!thread) return;
  const uint64_t process = thread->task.process->key;
  const auto heap = std::ranges::find(growing, mix(process, hash_text(held_as::kHeap)),
                                      [](const auto& each) { return each.first->key; });
  if (round.before == nullptr || heap != growing.end()) first_touches_.ask({all_threads_of(round, process)});
  if (heap == growing.end()) return;
  Concern& concern = round.raise(concern_type::kGrowth, process, "");
  concern.set("bytes", heap->first->bytes)
      .set("gained", heap->second.gained)
      .set("span_ns", heap->second.span_ns);
  concern.involve(round.who(process), role::kUser, heap->first->bytes);
  if (const HotSpot* spot = first_touches_.find(process, round.deadline_ns)) spot->describe(concern);
}

}  // namespace kerntop
