// Memory that is short, or that will be.
#include <set>

#include "collectors/kernel/kernel.hpp"
#include "collectors/machine/memory_parts.hpp"
#include "collectors/resources/leaks.hpp"
#include "collectors/resources/memory_takers.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

// It is short when no more than this part of it can be freed.
constexpr Value kShortPart = 5;
// A holder is named when it has this part of all.
constexpr Value kLargePart = 10;

bool is_short(const Pool& pool) {
  return pool.limit > 0 && pool.limit - pool.held <= pool.limit / kShortPart;
}

class MemoryWatch : public Watch {
 public:
  explicit MemoryWatch(Kernel& kernel) : leaks_(kernel) {}

  void look(Round& round) override {
    const std::vector<MemoryHolding> holdings = find_holdings(round);
    const auto growing = leaks_.follow(round, holdings);
    std::set<uint64_t> with_growers;
    for (const auto& [holding, growth] : growing) {
      if (holding->process != nullptr) with_growers.insert(holding->process->memory.cgroup);
    }
    update_pools(round, with_growers);
    leaks_.raise(round, pools_, growing);
    publish_takers(round, holdings);
    for (const auto& [key, pool] : pools_) {
      if (is_short(pool) && !pool.forms.empty()) raise_shortage(round, pool, holdings);
    }
    stalls_.erase_if([&](const Stalled& each) { return each.time_ns != round.census.time_ns; });
  }

 private:
  struct Stalled {
    Value total_ns = 0;
    int64_t time_ns = 0;
  };

  // The statistics of a cgroup are costly, so those that are far from their limit are not read, and the rest
  // take turns.
  void update_pools(const Round& round, const std::set<uint64_t>& with_growers) {
    constexpr size_t kMostReadAtFirst = 64;
    constexpr size_t kMostRead = 6;
    std::map<uint64_t, Pool> pools;
    std::vector<Pool*> due;
    for (const census_process& process : round.census.processes) {
      const nearest_limit& memory = process.memory;
      if (memory.cgroup == 0 || pools.contains(memory.cgroup)) continue;
      Pool& pool = pools[memory.cgroup] = std::move(pools_[memory.cgroup]);
      pool.key = memory.cgroup;
      if (pool.cgroup.empty()) pool.cgroup = round.kernel.bpf_tasks().names().cgroup(memory.cgroup)->name;
      pool.limit = static_cast<Value>(memory.limit) * page_bytes();
      const bool matters = memory.used * 2 >= memory.limit || with_growers.contains(pool.key);
      if (!matters) pool.forms.clear();
      if (pool.forms.empty()) pool.held = static_cast<Value>(process.heap_pages) * page_bytes();
      if (matters) due.push_back(&pool);
    }
    const auto turn = [&](const Pool* pool) {
      return std::pair(!with_growers.contains(pool->key), pool->time_ns);
    };
    std::ranges::sort(due, {}, turn);
    due.resize(std::min(due.size(), round.before == nullptr ? kMostReadAtFirst : kMostRead));
    for (Pool* pool : due) read_cgroup_pool(round.kernel, *pool);
    pools[0] = read_machine_pool(round.kernel, read_file("/proc/meminfo").value_or(""));
    pools_ = std::move(pools);
  }

  void publish_takers(const Round& round, const std::vector<MemoryHolding>& holdings) {
    const Pool& machine = pools_[0];
    std::map<uint64_t, Value> sums;
    for (const MemoryHolding& holding : holdings) {
      if (is_short(machine) && holding.process != nullptr) sums[holding.process->key] += holding.bytes;
    }
    std::vector<MemoryTakers::Taker> takers;
    for (const auto& [process, bytes] : sums) {
      if (const auto who = bytes >= machine.limit / kLargePart ? round.who(process) : std::nullopt)
        takers.push_back({who->task, bytes});
    }
    round.kernel.part<MemoryTakers>().set(std::move(takers));
  }

  // The part of the time in which some task waited for memory. Unknown without PSI.
  Value stalled_percent(const Round& round, const Pool& pool) {
    const std::string pressure = pool.key == 0 ? read_file("/proc/pressure/memory").value_or("")
                                               : round.kernel.cgroups().read(pool.cgroup, "memory.pressure");
    const size_t at = pressure.find("total=");
    if (at == std::string::npos) return kUnknown;
    const Stalled now{number_after(pressure.substr(at), "total=").value_or(0) * 1000, round.census.time_ns};
    const Stalled before = std::exchange(stalls_[pool.key], now);
    // The kernel's own average keeps one quiet round from ending the finding.
    const Value lately = number_after(pressure, "some avg10=").value_or(0);
    if (before.time_ns == 0) return lately;
    return std::clamp<Value>((now.total_ns - before.total_ns) * 100 / (now.time_ns - before.time_ns),
                             std::min<Value>(lately, 100), 100);
  }

  std::string largest_in_kernel(std::string_view form, Value bytes) {
    constexpr int64_t kEveryNs = 60 * kSecond;
    if (form != held_as::kSlab && form != held_as::kKernel) return {};
    auto& [largest, read_ns] = largest_in_kernel_[form];
    if (read_ns == 0 || monotonic_ns() - read_ns > kEveryNs) {
      const std::vector<NamedBytes> all = form == held_as::kSlab
                                              ? slab_caches(read_file("/proc/slabinfo").value_or(""))
                                              : vmalloc_owners(read_file("/proc/vmallocinfo").value_or(""));
      largest = all.empty() ? NamedBytes() : all[0];
      read_ns = monotonic_ns();
    }
    return largest.bytes >= bytes / 2 ? largest.name : "";
  }

  void raise_shortage(Round& round, const Pool& pool, const std::vector<MemoryHolding>& holdings) {
    Concern& concern = round.raise(concern_type::kShortage, pool.key, pool.cgroup);
    concern.set("limit", pool.limit).set("held", pool.held);
    if (const Value percent = stalled_percent(round, pool); percent != kUnknown)
      concern.set("stalled_percent", percent);
    const auto most =
        std::ranges::max_element(pool.forms, {}, [](const auto& entry) { return entry.second; });
    concern.set_text("form", most->first).set("bytes", most->second);
    std::string place = largest_in_kernel(most->first, most->second);
    for (const MemoryHolding& holding : holdings) {
      if (holding.process == nullptr && holding.form == most->first && holding.bytes >= most->second / 2)
        place = holding.place;
      if (holding.process != nullptr && holding.is_in(pool) && holding.bytes >= pool.limit / kLargePart)
        concern.involve(round.who(holding.process->key), role::kUser, holding.bytes,
                        std::string(holding.form));
    }
    concern.set("place", std::move(place));
    round.wants_open_files =
        round.wants_open_files || pool.held - pool.forms.at(held_as::kHeap) >= pool.limit / kShortPart;
  }

  std::map<uint64_t, Pool> pools_;
  FlatMap<Stalled> stalls_;
  std::map<std::string_view, std::pair<NamedBytes, int64_t>> largest_in_kernel_;
  Leaks leaks_;
};

}  // namespace

std::unique_ptr<Watch> watch_memory(Kernel& kernel) { return std::make_unique<MemoryWatch>(kernel); }

}  // namespace kerntop
