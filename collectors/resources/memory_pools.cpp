#include "collectors/resources/memory_pools.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/machine/memory_parts.hpp"

namespace kerntop {

std::vector<MemoryHolding> find_holdings(const Round& round) {
  constexpr Value kTrifleBytes = 2 << 20;
  std::vector<MemoryHolding> holdings;
  const census_process* most_mapped = nullptr;
  const auto add = [&](const census_process& process, std::string_view form, Value bytes, int64_t time_ns) {
    if (bytes >= kTrifleBytes)
      holdings.push_back({mix(process.key, hash_text(form)), form, bytes, time_ns, &process});
  };
  const Value page = page_bytes();
  const int64_t walked_ns = round.open_files.time_ns;
  for (const census_process& process : round.census.processes) {
    add(process, held_as::kHeap, static_cast<Value>(process.heap_pages) * page, round.census.time_ns);
    add(process, held_as::kPageTables, static_cast<Value>(process.table_bytes), round.census.time_ns);
    if (most_mapped == nullptr || process.shared_pages > most_mapped->shared_pages) most_mapped = &process;
    const OpenFiles::OfProcess* open = round.open_files.of(process.key);
    if (open == nullptr) continue;
    add(process, held_as::kPipes, open->pipe_bytes, walked_ns);
    add(process, held_as::kSockets, open->socket_bytes, walked_ns);
    add(process, held_as::kShared, open->shared_bytes, walked_ns);
  }
  // Many may map the same shared memory, so only the one that maps the most stands for it.
  if (most_mapped != nullptr) {
    const Value mapped = static_cast<Value>(most_mapped->shared_pages) * page;
    const OpenFiles::OfProcess* open = round.open_files.of(most_mapped->key);
    if (open == nullptr || open->shared_bytes < kTrifleBytes)
      add(*most_mapped, held_as::kShared, mapped, round.census.time_ns);
  }
  for (const MemoryFileSystem& space : round.memory_file_systems) {
    Value open_bytes = 0;
    for (const OpenFiles::Group& group : round.open_files.groups)
      open_bytes += group.device == space.device ? group.bytes : 0;
    if (space.bytes >= kTrifleBytes && open_bytes < space.bytes / 2)
      holdings.push_back(
          {mix(1, space.device), held_as::kShared, space.bytes, space.time_ns, nullptr, space.path});
  }
  return holdings;
}

Pool read_machine_pool(Kernel& kernel, const std::string& meminfo) {
  const MemoryParts parts(meminfo, "", kernel.part<QueuedBytes>());
  const auto bytes = [&](std::string_view key) { return meminfo_bytes(meminfo, key); };
  return {
      .limit = parts.total(),
      .held = parts.total() - bytes("MemAvailable:"),
      .forms = {{held_as::kHeap, parts[MemoryParts::kProcesses] + bytes("SwapTotal:") - bytes("SwapFree:")},
                {held_as::kShared, parts[MemoryParts::kShared]},
                {held_as::kSlab, bytes("SUnreclaim:")},
                {held_as::kPageTables, parts[MemoryParts::kPageTables]},
                {held_as::kHugePages, parts[MemoryParts::kHugePages]},
                {held_as::kKernel, parts[MemoryParts::kOtherKernel] + parts[MemoryParts::kSocketsAndPipes] +
                                       parts[MemoryParts::kUnaccounted]}},
      .time_ns = monotonic_ns(),
      .swap_left = bytes("SwapFree:")};
}

void read_cgroup_pool(Kernel& kernel, Pool& pool) {
  const std::string statistics = kernel.cgroups().read(pool.cgroup, "memory.stat");
  if (statistics.empty()) return;
  const auto bytes = [&](std::string_view key) { return number_after(statistics, key).value_or(0); };
  // The second names are cgroup v1's. `kernel` came with Linux 5.18, and takes in the slab and page tables.
  pool.forms = {
      {held_as::kHeap, bytes("anon ") + bytes("total_rss ")},
      {held_as::kShared, kernel.cgroups().uses_v1() ? bytes("total_shmem ") : bytes("shmem ")},
      {held_as::kSlab, bytes("slab_unreclaimable ")},
      {held_as::kPageTables, bytes("pagetables ")},
      {held_as::kKernel,
       bytes("sock ") + std::max<Value>(bytes("kernel ") - bytes("slab ") - bytes("pagetables "), 0)}};
  pool.held = 0;
  for (const auto& [form, amount] : pool.forms) pool.held += amount;
  pool.time_ns = monotonic_ns();
}

}  // namespace kerntop
